"""A source's own closed questions, each asked equally often with each of its answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text
from pipeline.questions.item import cited
from pipeline.questions.labels import slices
from pipeline.tables.schema import Row

NAME = "closed_vqa"
YES_OR_NO = {"yes", "no"}


def _write(bench: Bench) -> Iterator[Row]:
    answers: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    rows = {}
    for row in bench.material.tables.read("source_questions").to_pylist():
        if row["image_id"] in bench.material.films:
            question = " ".join(row["question"].lower().split())
            answers[question][row["image_id"]].add(row["answer"].lower())
            rows[question, row["image_id"]] = row
    candidates = []
    for question, by_film in answers.items():
        # A question that is put only once is balanced against others that begin as it does.
        is_lone = len(by_film) == 1 and set().union(*by_film.values()) <= YES_OR_NO
        group = ("lone", *question.split()[:2]) if is_lone else question
        for name, (answer, *rivals) in by_film.items():
            if not rivals and (answer in YES_OR_NO or answer in question):
                about = {"row": rows[question, name], "question": question}
                candidates.append(
                    Candidate(
                        bench.material.films[name],
                        answer,
                        (group, answer in YES_OR_NO, bench.shape(bench.material.films[name])),
                        about=about,
                    )
                )
    by_frequency = slices(Counter(each.about["question"] for each in candidates))
    for block in draw_blocks(NAME, candidates, (2,), bench.material):
        options = {member.answer: option_text(member.answer) for member in block}
        for member in block:
            row, part = member.about["row"], by_frequency[member.about["question"]]
            evidence = [cited("source_questions", row)]
            yield bench.item(
                NAME,
                member,
                options,
                evidence,
                question=row["question"],
                basis="person",
                slice=part,
            )


CLOSED_VQA = PerceptionTask(NAME, "SLAKE's or Rad-ReStruct's questions", _write)
