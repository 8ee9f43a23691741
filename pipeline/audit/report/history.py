"""What the page says of the release's change from the one before."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline.audit.built import Built
from pipeline.common.errors import CxrforgeError
from pipeline.release.diff import HARMLESS, diff
from pipeline.tables.schema import Row

GROUPED_BY = ("suite", "task", "change", "cause")
MOST_ROWS = 500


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
    case_ids = {item["item_id"]: item["case_id"] for item in (*earlier[0].items, *release.items)}
    groups = defaultdict(list)
    for row in difference.items:
        groups[tuple(row[key] for key in GROUPED_BY)].append(case_ids[row["item_id"]])
    rows = [
        dict(zip(GROUPED_BY, group, strict=True)) | {"cases": len(set(ids)), "items": len(ids)}
        for group, ids in sorted(groups.items())
    ]
    return {
        "since": earlier[0].version,
        "inputs": difference.inputs,
        "groups": rows[:MOST_ROWS],
    }
