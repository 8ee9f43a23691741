"""Each case again, as a conversation in which the film is blanked, swapped or partly hidden."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from pipeline.common.fingerprint import digest
from pipeline.evaluation.audit.regions import WHOLE_FILM, KeyRegions, equal_region_elsewhere, hidden
from pipeline.evaluation.audit.swaps import Donors
from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.exam import IMAGES_KEPT, Exam
from pipeline.evaluation.options import Options
from pipeline.imaging.arrays import Mask
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

# It puts Path 1's questions about another case, which is audited in its own right.
NOT_AUDITED = "re-path1"


def with_probes(exam: Exam, release: StoredRelease, options: Options) -> tuple[Exam, list[Row]]:
    """A probe is an item under one condition. The exam gains the altered images that they name."""
    splits = {item["split"] for item in exam.items}
    stored = _by_case([item for item in release.items if item["split"] in splits])
    donors, regions = Donors(stored, release, options), KeyRegions(release, stored)
    covered: dict[str, tuple[str, Mask]] = {}
    probes = []
    for case_id, turns in _by_case(exam.items).items():
        conditions = dict(donors.swaps(turns))
        for condition, by_film in _coverings(regions.of(case_id), options.seed, case_id):
            names = {}
            for path in (path for turn in turns for path in turn["images"]):
                region = by_film[release.film_of(path)["image_id"]]
                names[path] = f"audit:{digest(region.tobytes().hex())}/{path}"
                covered[names[path]] = path, region
            conditions[condition] = [
                turn | {"images": [names[path] for path in turn["images"]], "expected": []}
                for turn in turns
            ]
        for condition, altered in conditions.items():
            # With its images in its name, it never takes the replies that other images got.
            name = f"{case_id}/{condition}/{digest([turn['images'] for turn in altered])}"
            probes += [turn | {"case_id": name, "condition": condition} for turn in altered]

    @lru_cache(IMAGES_KEPT)
    def image(name: str) -> bytes:
        if name not in covered:
            return exam.image(name)
        path, region = covered[name]
        return hidden(exam.image(path), region)

    return replace(exam, image=image), probes


def probes_to_ask(conversations: list[Conversation], probes: list[Row]) -> list[list[Row]]:
    """For each case and condition, the turns that the model reached with the case's own film."""
    reached = {verdict.item["item_id"] for each in conversations for verdict in each.verdicts}
    return list(_by_case([probe for probe in probes if probe["item_id"] in reached]).values())


def _by_case(items: list[Row]) -> dict[str, list[Row]]:
    """In the order in which they are asked."""
    cases = defaultdict(list)
    for item in sorted(items, key=lambda item: (item["path"] or "", item["turn"])):
        if item["path"] != NOT_AUDITED:
            cases[item["case_id"]].append(item)
    return dict(cases)


def _coverings(anatomy: dict[str, Mask], *seed: object) -> Iterator[tuple[str, dict[str, Mask]]]:
    """For each condition, what is covered on each of the case's films."""
    yield "blank", dict.fromkeys(anatomy, WHOLE_FILM)
    elsewhere = {
        image_id: other
        for image_id, region in anatomy.items()
        if region.any() and (other := equal_region_elsewhere(region, *seed)) is not None
    }
    # Neither tells anything without the other.
    if elsewhere.keys() == anatomy.keys():
        yield "anatomy_hidden", anatomy
        yield "elsewhere_hidden", elsewhere
