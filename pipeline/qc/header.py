"""What a film's own header says against reading it."""

from pipeline.qc.rules import RuleBook
from pipeline.sources.views import other_modality
from pipeline.tables.schema import Row

HEADER_RULES = ("for_processing", "other_modality", "burnt_in_identification")
# Scanned and converted radiographs carry these, so the film itself must tell.
UNTELLING_MODALITIES = ("RG", "OT", "SC")


def header_says(image: Row, rule: str) -> bool:
    if rule != "other_modality":
        return bool(image.get(rule))
    stated = image.get("stated_modality")
    # A manifest may bring another modality on purpose.
    if not stated or stated in UNTELLING_MODALITIES or image["modality"]:
        return False
    return other_modality(stated) is not None


def rejected_by_header(image: Row, rules: RuleBook) -> bool:
    limits = (rules.image.qc[rule] for rule in HEADER_RULES if header_says(image, rule))
    return any(limit.enabled and limit.max is not None and limit.max < 1 for limit in limits)
