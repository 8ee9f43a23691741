"""How to stand a film upright, with the patient's right on the left (PS3.3 C.7.6.1.1.1)."""

from typing import NamedTuple

from pipeline.imaging.arrays import Array


class Turn(NamedTuple):
    """In the order in which they are done."""

    transposed: bool
    mirrored: bool
    upended: bool


# By Patient Orientation: the way that the rows run, then the columns. `LF` needs no turn.
TURNS = {
    "RF": Turn(False, True, False),
    "LH": Turn(False, False, True),
    "RH": Turn(False, True, True),
    "FL": Turn(True, False, False),
    "FR": Turn(True, True, False),
    "HL": Turn(True, False, True),
    "HR": Turn(True, True, True),
}


def upright(pixels: Array, orientation: str | None) -> Array:
    if (turn := TURNS.get(orientation or "")) is None:
        return pixels
    pixels = pixels.T if turn.transposed else pixels
    return pixels[:: -1 if turn.upended else 1, :: -1 if turn.mirrored else 1]
