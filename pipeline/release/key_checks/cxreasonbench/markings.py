"""Which pictures are right, from what is drawn on each and the masks and landmarks tables."""

import re

from pipeline.common.toml_files import read_toml
from pipeline.release.key_checks import Facts, UnderivableError, only
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.templates import COMMON_TEMPLATE

MORE = "Need new options"


class Markings:
    def __init__(self, facts: Facts, image_ids: set[str], templates: dict[str, Row]) -> None:
        self._facts = facts
        self._names = {
            name: overlay["name"]
            for template in (read_toml(COMMON_TEMPLATE), *templates.values())
            for name, overlay in template.get("overlays", {}).items()
        }
        self._masks = facts.tables.by_image("masks", image_ids)
        self._landmarks = facts.tables.by_image("landmarks", image_ids)

    def needed(self, item: Row, rounds: list[Row]) -> list[str]:
        self._check_complete(rounds)
        later = [each for each in rounds if each["turn"] > item["turn"]]
        return list(self._own(item)) + [MORE] * any(map(self._own, later))

    def named(self, item: Row, rounds: list[Row]) -> list[str]:
        self._check_complete(rounds)
        own = self._own(item)
        if len(own) != len(rounds):
            raise UnderivableError("not every needed marking is asked for")
        asked = item["question"].rpartition(" marks ")[2]
        if all_tasks()[item["task"]].folder:
            # A user's words for a structure need not resemble its name in the masks table.
            pictures = dict(zip(item["options"], item["images"], strict=False))
            names = {o: self._names[self._facts.pictures[pictures[o]]["name"]] for o in own}
            return only([option for option, name in names.items() if asked == f"{name}?"])
        if re.match(r"the (\S+ )?line\b", asked):
            return only([option for option, structures in own.items() if not structures])
        shared = {option: len(_stems(asked) & _stems(" ".join(s))) for option, s in own.items()}
        return only(
            [option for option, count in shared.items() if count == max(1, *shared.values())]
        )

    def check_landmarks(self, item: Row) -> None:
        known = {(row["x"], row["y"]) for row in self._landmarks[item["image_id"]]}
        for path in item["images"]:
            points = set(map(tuple, self._facts.drawn(path, item["image_id"]).get("points", [])))
            if not points <= known or not points & self._points(item, None):
                raise UnderivableError("its picture does not show this task's landmarks")

    def _own(self, item: Row) -> dict[str, set[str]]:
        """The options that show the task's own structures or lines, with those structures."""
        task = all_tasks()[item["task"]]
        marked, ends = set(task.marked), self._points(item, task.marked_line)
        stored = {row["structure"]: row["counts"] for row in self._masks[item["image_id"]]}
        own = {}
        for option, path in zip(item["options"], item["images"], strict=False):
            drawn = self._facts.drawn(path, item["image_id"])
            masks = {row["structure"]: row["counts"] for row in drawn.get("masks", [])}
            if not masks.items() <= stored.items():
                raise UnderivableError(f"{path} shows a mask that is not in the masks table")
            if set(masks) <= marked if masks else _joins(drawn["segments"][0], ends):
                own[option] = set(masks)
        return own

    def _check_complete(self, rounds: list[Row]) -> None:
        task = all_tasks()[rounds[0]["task"]]
        pictures = [names for each in rounds for names in self._own(each).values()]
        if bool(task.marked_line) == all(pictures):
            raise UnderivableError("no picture shows the task's line")
        # Numbered structures, such as ribs, are shown as far as they were found.
        missing = _families(set(task.marked)) - _families(set().union(*pictures))
        if missing:
            raise UnderivableError(f"no picture shows the {min(missing)}")

    def _points(self, item: Row, names: tuple[str, ...] | None) -> set[tuple[float, float]]:
        rows = [row for row in self._landmarks[item["image_id"]] if row["task"] == item["task"]]
        return {(row["x"], row["y"]) for row in rows if names is None or row["name"] in names}


def _joins(segment: list[list[float]], ends: set[tuple[float, float]]) -> bool:
    """A width is drawn level, so only one of its ends need be at its landmark's height."""
    same_columns = {x for x, _ in segment} == {x for x, _ in ends}
    return same_columns and any((x, y) in ends for x, y in segment)


def _families(structures: set[str]) -> set[str]:
    return {name.rstrip("_0123456789") for name in structures}


def _stems(text: str) -> set[str]:
    return {word[:5].removesuffix("s") for word in re.findall(r"[a-z]+", text)}
