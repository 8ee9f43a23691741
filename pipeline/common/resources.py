"""Files that ship with the project: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent

RULES = _ROOT / "qc_rules"
WEIGHTS = _ROOT / "data" / "weights"
MARKS = _ROOT / "data" / "marks"
PROJECTION = _ROOT / "data" / "simulation" / "projection.npz"
DEMO_COHORT = _ROOT / "data" / "demo"
