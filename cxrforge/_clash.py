"""Our library is named `pipeline`, and so are many users' own scripts.

The package imports this first, so the clash is named before it can cause a stranger error.
"""

import importlib.util
from pathlib import Path


def require_our_pipeline() -> None:
    ours = Path(__file__).resolve().parents[1] / "pipeline" / "__init__.py"
    found = importlib.util.find_spec("pipeline")
    place = found and (found.origin or next(iter(found.submodule_search_locations or ()), None))
    if place and Path(place).resolve() != ours:
        raise ImportError(
            f"cxrforge has a package named 'pipeline', and {place} hides it. Rename yours, or "
            "start Python from another folder. The `cxrforge` command is not affected."
        )


require_our_pipeline()
