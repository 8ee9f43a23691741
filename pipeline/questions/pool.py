"""The films that any suite may ask about, and the split that each patient belongs to."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import stable_fraction
from pipeline.common.resources import WEIGHTS
from pipeline.settings import ReleaseSettings
from pipeline.sources.files import ending
from pipeline.sources.seen_films import owner, read_uses
from pipeline.tables.schema import Row

# A patient whom the source puts in two splits takes the first, which keeps the later ones clean.
OFFICIAL_SPLITS = {
    "train": ("train", "train_val", "training"),
    "validation": ("validation", "validate", "valid", "val", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Released:
    """What earlier releases have settled."""

    # By patient id.
    splits: Mapping[str, str]
    # The ids of the films that the last release shows.
    films: Container[str] = ()


NOTHING_RELEASED = Released({})


@dataclass
class Pool:
    # By image id.
    films: dict[str, Row] = field(default_factory=dict)
    # Rows of `sampling`.
    left_out: list[Row] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        counts = Counter(row["discard"] for row in self.left_out)
        return [
            f"Films not sampled because {why}: {count:,}." for why, count in sorted(counts.items())
        ]


def film_pool(
    images: list[Row],
    settings: ReleaseSettings,
    unfit: Container[str] = (),
    parent: Released = NOTHING_RELEASED,
) -> Pool:
    """`unfit` holds the ids of films that their own headers rule out."""
    if settings.official_splits:
        splits, made = _official_splits(images), set(OFFICIAL_SPLITS)
    else:
        splits = _hashed(images, settings) | dict(parent.splits)
        made = {"validation", "test", *(["train"] if settings.train_share else [])}
    seen = training_patients(images) if settings.exclude_training_patients else set()
    pool, first_with = Pool(), dict[str, str]()
    # Of two copies, the one that is already in a release stays, whatever its id.
    for image in images:
        if image["image_id"] in parent.films and image["image_id"] not in unfit:
            first_with[image["pixel_digest"]] = image["image_id"]
    for image in sorted(images, key=lambda image: image["image_id"]):
        name, split = image["image_id"], splits.get(image["patient_id"])
        reasons = {
            "the header says that it is not for reading": name in unfit,
            "it duplicates another image": name not in unfit
            and first_with.setdefault(image["pixel_digest"], name) != name,
            "the bundled networks have seen the patient": image["patient_id"] in seen,
            "the patient has no official split": split is None,
            "the source has moved the patient to another split since a release": split
            != parent.splits.get(image["patient_id"], split),
            "its split was not asked for": split not in (settings.only_splits or made),
        }
        if discard := next((why for why, so in reasons.items() if so), None):
            pool.left_out.append({"image_id": name, "task": None, "discard": discard})
        else:
            # In place: a copy of every row is 300 MB for MIMIC-CXR.
            image["split"] = split
            pool.films[name] = image
    return pool


def training_patients(images: Iterable[Row]) -> set[str]:
    """Patients used in training or tuning. Films are known by name, wherever they now lie."""
    seen = {owner(image_id) for _, image_id, _ in read_uses(WEIGHTS)}
    return {image["patient_id"] for image in images if owner(ending(image["path"], 1)) in seen}


def _hashed(images: list[Row], settings: ReleaseSettings) -> dict[str, str]:
    """Validation and train lie at opposite ends, so neither share moves the other's patients."""

    def split(place: float) -> str:
        if place < settings.validation_share:
            return "validation"
        return "train" if place >= 1 - settings.train_share else "test"

    patients = {image["patient_id"] for image in images}
    return {patient: split(stable_fraction("split", patient)) for patient in patients}


def _official_splits(images: list[Row]) -> dict[str, str]:
    stated = defaultdict(set)
    for image in images:
        stated[image["patient_id"]].add((image["source_split"] or "").lower())
    splits = {
        patient: split
        for split, spellings in reversed(OFFICIAL_SPLITS.items())
        for patient, names in stated.items()
        if names.intersection(spellings)
    }
    if not splits:
        raise CxrforgeError(
            "release.official_splits is set, and the source gives no image a train, validation or "
            "test split. Add its split table (or a manifest's `split` column), or unset it."
        )
    return splits
