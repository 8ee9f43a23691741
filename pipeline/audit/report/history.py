"""What the page says of the release: its gate, and its change from the one before."""

from collections import Counter
from collections.abc import Iterator

from pipeline.audit.built import Built
from pipeline.common.errors import CxrforgeError
from pipeline.release.diff import HARMLESS, diff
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


def changed_rules(built: Built) -> list[str]:
    """From the last release to the tables, which are newer if the release was withheld."""
    if built.release is None:
        return []
    lines = _differences(built.release.manifest["rules"], built.rules, "rules")
    # Named as the settings name them.
    return [line.replace("rules.tasks.", "rules.", 1) for line in lines]


def _differences(before: object, after: object, name: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted((before.keys() | after.keys()) - set(HARMLESS)):
            yield from _differences(before.get(key), after.get(key), f"{name}.{key}")
    elif before != after:
        yield f"{name}: {before} to {after}"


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
