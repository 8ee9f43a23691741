"""Which view a film is, and whether two films are of one study."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pipeline.imaging.drawing.overlay import Overlay
from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text
from pipeline.questions.item import cited
from pipeline.questions.labels import slices
from pipeline.tables.schema import Row

CLASSIFICATION, MATCHING = "view_classification", "view_matching"
AGE_BAND_YEARS = 5


def _usable(bench: Bench) -> list[Row]:
    frontal = bench.material.frontal_films
    return [
        film
        for name, film in bench.material.films.items()
        if name in frontal or (film["view"] == "LATERAL" and not film["modality"])
    ]


def _classification(bench: Bench) -> Iterator[Row]:
    films = [film for film in _usable(bench) if film["view"] and not film["view_is_guessed"]]
    counts = Counter(film["view"] for film in films)
    candidates = (Candidate(film, film["view"], bench.shape(film, drawn=True)) for film in films)
    for block in draw_blocks(CLASSIFICATION, candidates, (3, 2), bench.material):
        options = {member.answer: option_text(member.answer) for member in block}
        for member in block:
            evidence = [cited("images", member.film, "image_id", "stated_view")]
            columns = {"basis": "record", "slice": slices(counts)[member.answer]}
            # Words on the film, such as PORTABLE, would give the view away.
            picture = bench.draft.picture(member.film, "film", Overlay(hide_text=True))
            yield bench.item(CLASSIFICATION, member, options, evidence, [picture], **columns)


def _matching(bench: Bench) -> Iterator[Row]:
    """Of two like studies, one is shown whole, and the other with the first one's second film."""
    studies = defaultdict(list)
    for film in _usable(bench):
        studies[film["patient_id"], film["study_id"]].append(film)
    candidates, counts = [], Counter[str]()
    for first, *others in (sorted(films, key=_frontal_first) for films in studies.values()):
        for second in others[-1:]:
            views, age = f"{first['view']} {second['view']}", first["age_years"]
            band = age and age // AGE_BAND_YEARS
            group = views, first["sex"], band, first["split"], bench.shape(first)
            about = {"second": second, "views": views}
            candidates += [Candidate(first, a, group, about=about) for a in ("same", "different")]
            counts[views] += 1
    for block in draw_blocks(MATCHING, candidates, (2,), bench.material):
        options = {member.answer: option_text(member.answer) for member in block}
        second = next(member.about["second"] for member in block if member.answer == "same")
        for member in block:
            shown = member.film, second
            evidence = [
                cited("images", film, "image_id", "patient_id", "study_id") for film in shown
            ]
            columns = {"basis": "record", "slice": slices(counts)[member.about["views"]]}
            yield bench.item(
                MATCHING, member, options, evidence, [f["path"] for f in shown], **columns
            )


def _frontal_first(film: Row) -> tuple[bool, str]:
    return film["view"] == "LATERAL", film["image_id"]


VIEW_CLASSIFICATION = PerceptionTask(
    CLASSIFICATION, "two recorded views, in films of like proportions", _classification
)
VIEW_MATCHING = PerceptionTask(MATCHING, "like patients with two films in one study", _matching)
