"""The many spellings of a projection. Whole values are matched: `AP LLD` is not an AP film."""

import re

POSTURE = re.compile(r"\b(CHEST|SEMI|ERECT|UPRIGHT|SUPINE|PORTABLE|HORIZONTAL|VIEW)\b")
SPELLINGS = {
    "PA": ("PA", "POSTEROANTERIOR", "POSTERIORANTERIOR"),
    "AP": ("AP", "ANTEROPOSTERIOR", "ANTERIORPOSTERIOR"),
    "LATERAL": ("LATERAL", "LAT", "L", "LL", "RL", "LEFTLATERAL", "RIGHTLATERAL", "XTABLELATERAL"),
}
RADIOGRAPHS = (
    "",
    "CXR",
    "CR",
    "DX",
    "DR",
    "XR",
    "XRAY",
    "CHESTXRAY",
    "RADIOGRAPH",
    "CHESTRADIOGRAPH",
    "CHEST",
)
EYE_MODALITIES = {name.upper(): name for name in ("EP", "CFP", "RetCam", "OCT", "FFA", "ICGA")}
OTHER_PROJECTION = re.compile(
    r"\b([LR]L[DO]|[LR][AP]O|AXIAL|SWIMMERS|OBL|OBLI\w*|DECUB\w*|LORDOTIC|COSTAL|EXCLUDE)\b"
)


def standard_view(stated: str | None) -> str | None:
    letters = POSTURE.sub("", _words(stated)).replace(" ", "")
    return next((view for view, spellings in SPELLINGS.items() if letters in spellings), None)


def may_be_frontal(stated: str | None) -> bool:
    return standard_view(stated) != "LATERAL" and not OTHER_PROJECTION.search(_words(stated))


def _words(stated: str | None) -> str:
    return re.sub(r"[^A-Z]+", " ", (stated or "").upper())


def other_modality(stated: str) -> str | None:
    """None for any name of a radiograph."""
    letters = _words(stated).replace(" ", "")
    return None if letters in RADIOGRAPHS else EYE_MODALITIES.get(letters, stated)
