"""The fourteen findings that CheXpert and MIMIC-CXR share."""

from collections.abc import Mapping

from pipeline.sources.csv_table import column_name

FINDINGS = (
    "Atelectasis",
    "Cardiomegaly",
    "Consolidation",
    "Edema",
    "Enlarged Cardiomediastinum",
    "Fracture",
    "Lung Lesion",
    "Lung Opacity",
    "No Finding",
    "Pleural Effusion",
    "Pleural Other",
    "Pneumonia",
    "Pneumothorax",
    "Support Devices",
)
STATUSES = {"1": "present", "0": "absent", "-1": "uncertain"}
_LABELS = {
    column_name(finding): {code: (finding, status) for code, status in STATUSES.items()}
    for finding in FINDINGS
}


def chexpert_labels(cells: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """A blank means not mentioned, which is not the same as absent."""
    labels = (
        by_code.get(cells.get(column, "").removesuffix(".0")) for column, by_code in _LABELS.items()
    )
    return tuple(label for label in labels if label)
