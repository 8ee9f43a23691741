"""What the page says of the release: its gate, and its change from the one before."""

from collections import Counter

from pipeline.audit.built import Built
from pipeline.errors import CxrforgeError
from pipeline.release.diff import diff
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row


def gate_summary(release: StoredRelease | None) -> list[Row]:
    """For each task, the trial that came nearest to a leak."""
    nearest: dict[tuple[str, str], Row] = {}
    results = release.manifest["gate"]["results"] if release else []
    for result in sorted(
        results, key=lambda each: (each["p_value"], each["chance"] - each["accuracy"])
    ):
        nearest.setdefault((result["suite"], result["task"]), result)
    return [nearest[key] for key in sorted(nearest)]


def changes(built: Built) -> Row | None:
    release = built.release
    earlier = [
        each for each in built.releases if release and each.version == release.manifest["previous"]
    ]
    if not (release and earlier):
        return None
    try:
        difference = diff(earlier[0], release)
    except CxrforgeError as error:
        return {"since": earlier[0].version, "inputs": [str(error)], "groups": []}
    groups = Counter(
        tuple(row[key] for key in ("suite", "task", "change", "cause")) for row in difference.items
    )
    return {
        "since": earlier[0].version,
        "inputs": difference.inputs,
        "groups": sorted(groups.items()),
    }
