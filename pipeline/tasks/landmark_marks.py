"""Which of a task's landmarks lie on which mark, so that masks and corrections can teach."""

from pipeline.segmentation.marks import RIB_NUMBERS, SIDES

# By task: each mark, with the task's landmarks that lie on it.
MARKS_ON_MASKS: dict[str, dict[str, tuple[str, ...]]] = {
    "rotation": {
        "spinous_processes": ("midline_top", "midline_bottom"),
        **{f"{side}_clavicle_end": (f"medial_end_{side}_clavicle",) for side in SIDES},
    },
    "trachea_deviation": {
        f"trachea_{side}_wall": tuple(f"{side}_wall_{n}" for n in range(1, 10)) for side in SIDES
    },
    "carina_angle": {
        "right_bronchus": ("point_1",),
        "carina": ("point_2",),
        "left_bronchus": ("point_3",),
    },
    "aortic_knob_enlargement": {"aortic_knob": ("aortic_knob_xmax",)},
    "mediastinal_widening": {
        "mediastinum_right_edge": ("mediastinum_xmin",),
        "mediastinum_left_edge": ("mediastinum_xmax",),
    },
    "descending_aorta_tortuous": {
        "descending_aorta_edge": tuple(f"point_{n}" for n in range(2, 7))
    },
    "inspiration": {
        "right_dome": ("diaphragm",),
        **{f"right_rib_{n}": (f"rib_{n}",) for n in RIB_NUMBERS},
    },
}
# On masks these are an outline's extremes, and no marks. A reader puts them on the mark itself.
MARKS_OF_TASKS: dict[str, dict[str, tuple[str, ...]]] = MARKS_ON_MASKS | {
    "cardiomegaly": {
        f"{side}_{mark}": (f"{part}_{end}",)
        for side, end in zip(SIDES, ("xmin", "xmax"), strict=True)
        for mark, part in (("heart_border", "heart"), ("chest_wall", "lung"))
    },
    "projection": {f"{side}_scapula_medial_border": (f"medial_border_{side}",) for side in SIDES},
    "descending_aorta_tortuous": {
        "descending_aorta_edge": tuple(f"point_{n}" for n in range(1, 7))
    },
}
