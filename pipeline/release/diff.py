"""What changed between two releases, and which setting or input is behind each change."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.release.stored import StoredRelease
from pipeline.release.versions import compare
from pipeline.tables.schema import Row

# These change a release's name or packaging, or explain a rule, but never an item.
HARMLESS = ("version", "restricted", "include_source_images", "reason", "source")
KINDS = ("added", "removed", "re-keyed", "altered")


@dataclass(frozen=True)
class Difference:
    COLUMNS = ("change", "suite", "task", "item_id", "image_id", "cause")
    # Each change of setting, rule, weights, code or source.
    inputs: list[str]
    items: list[Row]

    def as_text(self) -> str:
        lines = ["Inputs that changed:", *(f"  {change}" for change in self.inputs or ["none"])]
        for kind in KINDS:
            groups = defaultdict(list)
            for row in self.items:
                if row["change"] == kind:
                    groups[row["suite"], row["task"], row["cause"]].append(row["item_id"])
            lines.append(f"Items {kind}: {sum(map(len, groups.values())):,}")
            lines += [
                f"  {suite} {task}: {len(ids):,}, such as {ids[0]} ({cause})"
                for (suite, task, cause), ids in sorted(groups.items())
            ]
        return "\n".join(lines)


def diff(old: StoredRelease, new: StoredRelease) -> Difference:
    causes = _Causes(old, new)
    changes = compare(old.items, new.items)
    groups = changes.added, changes.removed, changes.rekeyed, changes.altered
    rows = [
        {"change": kind}
        | {key: item[key] for key in ("suite", "task", "item_id", "image_id")}
        | {"cause": causes.of(item, old if kind == "removed" else new)}
        for kind, items in zip(KINDS, groups, strict=True)
        for item in items
    ]
    return Difference(causes.everything(), rows)


class _Causes:
    def __init__(self, old: StoredRelease, new: StoredRelease) -> None:
        before, after = (dict(_recipe(each.manifest)) for each in (old, new))
        self._settings = {
            key: _setting_change(key, before.get(key), after.get(key))
            for key in sorted(before.keys() | after.keys())
            if before.get(key) != after.get(key) and key.rpartition(".")[2] not in HARMLESS
        }
        earlier, later = (
            {row["image_id"]: row for row in each.rows("inventory")} for each in (old, new)
        )
        self._images = {
            name: change
            for name in earlier.keys() | later.keys()
            if (change := _image_change(earlier.get(name), later.get(name)))
        }

    def everything(self) -> list[str]:
        counts = sorted(Counter(self._images.values()).items())
        return [*self._settings.values(), *(f"{what}: {count:,}" for what, count in counts)]

    def of(self, item: Row, release: StoredRelease) -> str:
        """The film's own change if it has one, or else whatever could have reached the item."""
        shown = [
            release.films[path]["image_id"] for path in item["images"] if path in release.films
        ]
        for name in (item["image_id"], *shown):
            if name in self._images:
                return self._images[name]
        causes = [text for key, text in self._settings.items() if _reaches(key, item)]
        if self._images:
            causes.append("sampled again, because other images changed")
        return "; ".join(causes) or "no recorded input changed"


def _recipe(manifest: Row) -> Iterator[tuple[str, object]]:
    """The user's own rule settings are left out: they show in the rules that were in force."""
    settings = {
        k: v
        for k, v in manifest["settings"].items()
        if k not in ("rules", "rules_dir", "drift", "errors")
    }
    rules = {"image": manifest["rules"]["image"], **manifest["rules"]["tasks"]}
    rules |= {k: v for k, v in manifest["rules"].items() if k not in ("image", "tasks")}
    yield from _flattened(settings | {"rules": rules, "libraries": manifest.get("libraries", {})})
    for name in ("weights", "code", "suites", "annotations", "rejections"):
        yield name, manifest["fingerprints"].get(name)


def _flattened(values: Row, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _setting_change(key: str, before: object, after: object) -> str:
    whole = {
        "weights": "the segmenter's weights changed",
        "code": "cxrforge's code or wording changed",
        "rejections": "reviewers' rejections changed",
        "annotations": "the source's boxes, reports or questions changed",
    }
    return whole.get(key) or f"{key}: {before} to {after}"


def _image_change(before: Row | None, after: Row | None) -> str | None:
    if before is None or after is None:
        return "image added" if after else "image removed"
    if before["file"] != after["file"]:
        return "image replaced"
    return "image's details changed" if before["facts"] != after["facts"] else None


def _reaches(key: str, item: Row) -> bool:
    """A task's rules reach that task's items, and those of other suites that may cite it."""
    section, name = [*key.split("."), ""][:2]
    if section != "rules" or name == "image" or item["suite"] != "cxreasonbench":
        return True
    return bool(name == item["task"])
