"""One comparison that a question could be made of."""

from dataclasses import dataclass

from pipeline.tables.schema import Row

UNCHANGED = "unchanged"
LABELS = "labels"


@dataclass(slots=True)
class Comparison:
    basis: str
    film: Row
    prior: Row | None
    region: str | None
    finding: str | None
    change: str | None
    discard: str | None
    sentence: str | None = None
    # Value and uncertainty on the prior, then on the current film.
    readings: tuple[tuple[float, float], ...] = ()
    # Once it is chosen: one over the number of cases in its balanced set.
    chance: float | None = None

    @property
    def task(self) -> str:
        return str(self.finding) if self.basis == "measurement" else self.basis

    @property
    def films(self) -> tuple[Row, Row]:
        assert self.prior is not None
        return self.prior, self.film

    @property
    def interval_days(self) -> int | None:
        before, after = (film["day"] for film in self.films)
        return None if before is None or after is None else int(after - before)

    @property
    def identity(self) -> tuple[str | None, ...]:
        return (*(film["image_id"] for film in self.films), self.basis, self.region, self.finding)

    def row(self) -> Row:
        (prior_value, _), (value, _) = self.readings or [(None, None)] * 2
        return {
            "image_id": self.film["image_id"],
            "prior_image_id": self.prior and self.prior["image_id"],
            "basis": self.basis,
            "region": self.region,
            "finding": self.finding,
            "change": self.change,
            "prior_value": prior_value,
            "value": value,
            "discard": self.discard,
        }


def pair_fault(prior: Row, film: Row) -> str | None:
    if prior["patient_id"] != film["patient_id"]:
        return "the prior is another patient's"
    if prior["study_id"] == film["study_id"]:
        return "the prior is of the same study"
    if None in (prior["visit_order"], film["visit_order"]):
        return "the order of the visits is unknown"
    if prior["visit_order"] >= film["visit_order"]:
        return "the prior is not the earlier visit"
    if None not in (prior["day"], film["day"]) and prior["day"] > film["day"]:
        return "the dates contradict the order of the visits"
    return None
