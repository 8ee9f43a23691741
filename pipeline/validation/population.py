"""Evidence from NIH's labels, ages and view tags, none of which the segmenter ever sees."""

from collections.abc import Iterator

import numpy as np

from pipeline.tasks.anatomy import Anatomy
from pipeline.tasks.stage import pixel_stretch
from pipeline.validation.check import Check, auc, mean, spearman
from pipeline.validation.results import Results

IMAGE_QUALITY_TASKS = ("inclusion", "inspiration", "rotation", "projection")
AGE_TARGETS = {
    "aortic_knob_enlargement": 0.4,
    "descending_aorta_enlargement": 0.25,
    "descending_aorta_tortuous": 0.25,
    "ascending_aorta_enlargement": None,
}


def population_checks(task: str, nih: Results) -> Iterator[Check]:
    films = nih.findings(task, passed_only=False)
    passed = films[films["qc_passed"]]
    pa, ap = (passed[passed["view"] == view] for view in ("PA", "AP"))
    normal = nih.labelled("No Finding")
    if task == "cardiomegaly":
        enlarged, clear = (
            pa["value"][pa.index.isin(ids)] for ids in (nih.labelled("Cardiomegaly"), normal)
        )
        yield Check(
            task, "AUC, Cardiomegaly against No Finding, PA", *auc(enlarged, clear), at_least=0.92
        )
        yield Check(task, "Share passing QC, NIH", *mean(films["qc_passed"]), at_least=0.75)
    if task in AGE_TARGETS:
        aged = pa.dropna(subset="age_years")
        figure = spearman(aged["value"], aged["age_years"])
        yield Check(task, "Spearman with age, PA", *figure, at_least=AGE_TARGETS[task])
    if task == "projection":
        yield Check(task, "AUC as a sign of AP", *auc(ap["value"], pa["value"]), at_least=0.8)
        labelled = passed[passed["label"].notna() & ~passed["borderline"]]
        yield Check(
            task, "Label agrees with the view tag", *mean(labelled["detail"] == labelled["view"])
        )
    if task == "inspiration":
        lungs = [Anatomy(nih.mask_rows[film]).thorax for film in passed.index]
        squashed = np.array([box.height / box.width for box in lungs])
        true_shape = squashed * [pixel_stretch(nih.image_rows[film]) for film in passed.index]
        name = "Spearman with the lungs' height over width"
        yield Check(task, name, *spearman(passed["value"], list(true_shape)), at_least=0.5)
        yield Check(
            task, "AUC, fewer ribs as a sign of AP", *auc(pa["value"], ap["value"]), at_least=0.6
        )

    share = mean(films["qc_passed"][films["view"] == "PA"])
    least = 0.1 if task == "ascending_aorta_enlargement" else 0.4
    yield Check(task, "Share of PA films passing QC", *share, at_least=least)
    share = mean(films["qc_passed"][films["view"] == "AP"])
    least_ap = 0.4 if task in ("rotation", "projection") else None
    yield Check(task, "Share of AP films passing QC", *share, at_least=least_ap)
    abnormal = mean(passed["abnormal"][passed.index.isin(normal)].dropna())
    most = None if task in IMAGE_QUALITY_TASKS else 0.5
    yield Check(task, "Share of No Finding films labelled abnormal", *abnormal, at_most=most)
