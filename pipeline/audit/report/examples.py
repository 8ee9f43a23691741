"""Example films for every figure on the page, within a fixed number of pictures."""

from pipeline.tables.schema import Row

# The films that a query offers for each set. All sets rank films alike, so large ones share.
OFFERED = "min_by(image_id, hash(image_id), 60)"
SHOWN_PER_SET, MOST_FILMS = 6, 360


class Examples:
    def __init__(self, already_shown: set[str]) -> None:
        self.chosen = set(already_shown)
        self._sets: list[Row] = []

    def add(self, title: str, task: str | None, offered: list[str] | None) -> int | None:
        """Returns the number by which the page opens the set, or None if it is empty."""
        if not offered:
            return None
        self._sets.append({"title": title, "task": task, "films": list(dict.fromkeys(offered))})
        return len(self._sets) - 1

    def settle(self) -> list[Row]:
        """Every set gets one film. Further ones are added evenly, while there is room."""
        for wanted in range(1, SHOWN_PER_SET + 1):
            for each in sorted(self._sets, key=lambda each: len(each["films"])):
                lacking = [name for name in each["films"] if name not in self.chosen]
                has = len(each["films"]) - len(lacking)
                if lacking and has < wanted and (wanted == 1 or len(self.chosen) < MOST_FILMS):
                    self.chosen.add(lacking[0])
        return [
            each
            | {"films": [name for name in each["films"] if name in self.chosen][:SHOWN_PER_SET]}
            for each in self._sets
        ]
