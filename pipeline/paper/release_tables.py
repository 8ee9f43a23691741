"""The tables that describe a release."""

from collections import Counter, defaultdict

from pipeline.evaluation.groups import FILM_GROUPS, SOURCE, UNKNOWN, described_films
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.paper.tables import Cell, PaperTable
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row


def cohort_table(release: StoredRelease) -> PaperTable:
    """Of the films that the items show, counted once each."""
    described = described_films(release)
    shown: dict[str, dict[str, Row]] = {name: {} for name in ["all", *_splits(release)]}
    for item in release.items:
        ids = [release.film_of(path)["image_id"] for path in item["images"]]
        for image_id in ids:
            film = described[image_id] | {SOURCE: item.get(SOURCE)}
            shown["all"][image_id] = shown[item["split"]][image_id] = film
    columns = [list(films.values()) for films in shown.values()]
    counted = {"Patients": "patient_id", "Studies": "study_id", "Films": "image_id"}
    rows: list[list[Cell]] = [
        [title, "", *(len({film[key] for film in films}) for films in columns)]
        for title, key in counted.items()
    ]
    for by in (*FILM_GROUPS, SOURCE):
        counts = [Counter(film[by] or UNKNOWN for film in films) for films in columns]
        if set(counts[0]) != {UNKNOWN}:
            rows += [
                [f"Films by {by}", group, *(count[group] for count in counts)]
                for group in sorted(counts[0])
            ]
    return PaperTable(["Count", "Group", *map(str.capitalize, shown)], rows, labels=2)


def items_table(release: StoredRelease) -> PaperTable:
    tasks, splits = defaultdict(list), _splits(release)
    for item in release.items:
        tasks[item["suite"], item["task"]].append(item)
    rows: list[list[Cell]] = [
        [
            *names,
            len({item["patient_id"] for item in items}),
            len({item["case_id"] for item in items}),
            *(len({i["case_id"] for i in items if i["split"] == split}) for split in splits),
            len(items),
        ]
        for names, items in [*sorted(tasks.items()), (("all", ""), release.items)]
    ]
    by_split = [f"{split.capitalize()} cases" for split in splits]
    return PaperTable(["Suite", "Task", "Patients", "Cases", *by_split, "Items"], rows, labels=2)


def flow_table(release: StoredRelease) -> PaperTable:
    cases = release.manifest["counts"]["suites"].get(BRANCHING_SUITE, {})
    rows: list[list[Cell]] = [
        [
            task,
            counts["films"],
            counts["films"] - counts["passed"],
            counts["passed"],
            cases.get(task, {}).get("cases", 0),
        ]
        for task, counts in release.manifest["profile"]["tasks"].items()
    ]
    return PaperTable(["Task", "Films", "Failed QC", "Passed QC", "Cases"], rows)


def indices_table(release: StoredRelease) -> PaperTable:
    rows: list[list[Cell]] = [
        [task, counts["passed"], *(counts["percentiles"][at] for at in (5, 25, 50, 75, 95))]
        for task, counts in release.manifest["profile"]["tasks"].items()
        if counts["percentiles"]
    ]
    return PaperTable(["Task", "Films", "5%", "25%", "Median", "75%", "95%"], rows)


def case_table(turns: list[Row]) -> PaperTable:
    rows: list[list[Cell]] = [
        [
            turn["stage"],
            turn["question"],
            "; ".join(turn["options"][ord(letter) - ord("A")] for letter in turn["answer"]),
        ]
        for turn in turns
    ]
    return PaperTable(["Stage", "Question", "Key"], rows, labels=3)


def _splits(release: StoredRelease) -> list[str]:
    return sorted({item["split"] for item in release.items})
