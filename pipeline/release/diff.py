"""What changed between two releases, and which setting or input is behind each change."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.questions.suite import REJECTED
from pipeline.questions.verified import UNVERIFIED
from pipeline.release.carrying import FOR_BALANCE, KEY_FAILS
from pipeline.release.key_changes import ALTERED, REKEYED, RESHUFFLED, Keys, key_change
from pipeline.release.parent import read_lineage
from pipeline.release.stored import StoredRelease
from pipeline.release.versions import compare
from pipeline.tables.schema import Row

# These change a release's name or packaging, or explain a rule, but never an item.
HARMLESS = ("version", "fresh", "restricted", "include_source_images", "reason", "source")
# Reasons for a case to leave that say more than a list of changed inputs would.
TELLING = (REJECTED, UNVERIFIED, FOR_BALANCE, KEY_FAILS)
FINGERPRINTS = {
    "weights": "the segmenter's weights changed",
    "code": "cxrforge's code or wording changed",
    "own_tasks": "the files of your own tasks changed",
    "annotations": "the source's boxes, reports or questions changed",
    "rejections": "reviewers' rejections changed",
    "verifications": "the verified cases changed",
    "corrections": "readers' corrections changed",
}
HEADINGS = {
    "added": "Items added",
    "removed": "Items removed",
    REKEYED: "Items re-keyed",
    RESHUFFLED: "Items reshuffled, with the same right answer",
    ALTERED: "Items altered, with the same key",
}


@dataclass(frozen=True)
class Difference:
    COLUMNS = (
        "change",
        "suite",
        "task",
        "item_id",
        "image_id",
        "cause",
        "old_key",
        "new_key",
        "truth",
    )
    # Each change of setting, rule, weights, code or source.
    inputs: list[str]
    items: list[Row]

    def as_text(self) -> str:
        lines = ["Inputs that changed:", *(f"  {change}" for change in self.inputs or ["none"])]
        for kind, heading in HEADINGS.items():
            groups = defaultdict(list)
            for row in self.items:
                if row["change"] == kind:
                    groups[row["suite"], row["task"], row["cause"], row["truth"]].append(row)
            lines.append(f"{heading}: {sum(map(len, groups.values())):,}")
            for _, rows in sorted(groups.items()):
                lines += _group_lines(rows)
        return "\n".join(lines)


def _group_lines(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    yield (
        f"  {first['suite']} {first['task']}: {len(rows):,}, such as {first['item_id']} "
        f"({first['cause']})"
    )
    if first["change"] in (REKEYED, RESHUFFLED):
        why = "the truth changed" if first["truth"] == "changed" else "the truth is the same"
        yield f'    its key was "{first["old_key"]}" and is "{first["new_key"]}": {why}'


def diff(old: StoredRelease, new: StoredRelease) -> Difference:
    causes = _Causes(old, new)
    changes = compare(old.items, new.items)
    before, after = Keys(old), Keys(new)

    def row(item: Row, release: StoredRelease, **change: str) -> Row:
        named = {key: item[key] for key in ("suite", "task", "item_id", "image_id")}
        blank = dict.fromkeys(Difference.COLUMNS, "")
        return blank | named | {"cause": causes.of(item, release)} | change

    rows = [row(item, new, change="added", new_key=after.text(item)) for item in changes.added]
    rows += [row(i, old, change="removed", old_key=before.text(i)) for i in changes.removed]
    rows += [
        row(item, new, **key_change(item["item_id"], before, after))
        for item in changes.rekeyed + changes.altered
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
        if after.get("release.fresh") and old.folder != new.folder:
            self._settings["release.fresh"] = "sampled anew with --fresh"
        lineage = read_lineage(new) if new.manifest.get("parent") == old.version else None
        self._left = lineage.left if lineage else {}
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
        shown = [release.film_of(path)["image_id"] for path in item["images"]]
        for name in (item["image_id"], *shown):
            if name in self._images:
                return self._images[name]
        causes = [text for key, text in self._settings.items() if _reaches(key, item)]
        reason = self._left.get(item["case_id"], "")
        # A changed rule says more than that the key failed its check.
        if reason in TELLING and not (reason == KEY_FAILS and causes):
            return reason
        if self._images:
            causes.append("other images changed, and with them the balance")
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
    for name in (*FINGERPRINTS, "suites"):
        yield name, manifest["fingerprints"].get(name)


def _flattened(values: Row, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _setting_change(key: str, before: object, after: object) -> str:
    return FINGERPRINTS.get(key) or f"{key}: {before} to {after}"


def _image_change(before: Row | None, after: Row | None) -> str | None:
    if before is None or after is None:
        return "image added" if after else "image removed"
    if before["file"] != after["file"]:
        return "image replaced"
    return "image's details changed" if before["facts"] != after["facts"] else None


def _reaches(key: str, item: Row) -> bool:
    """A task's rules reach that task's items, and those of other suites that may cite it."""
    section, name = [*key.split("."), ""][:2]
    if key == "annotations":
        return bool(item["suite"] != "cxreasonbench")
    if section != "rules" or name == "image" or item["suite"] != "cxreasonbench":
        return True
    return bool(name == item["task"])
