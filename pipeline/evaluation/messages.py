"""A conversation as the messages of one request, within the run's limit on images."""

import io
import math
from collections.abc import Callable

from PIL import Image, ImageDraw

from pipeline.evaluation.models.protocol import Message
from pipeline.evaluation.options import Options
from pipeline.evaluation.prompts import instructions, prompt
from pipeline.release.rendering import FILM_QUALITY
from pipeline.tables.schema import Row


def showings(turns: list[Row]) -> dict[int, list[str]]:
    """By turn, the images that it adds. Path 2 asks several questions of the same four."""
    shown = [(turn["path"], turn["stage"], turn["images"]) for turn in turns]
    return {
        at: turn["images"]
        for at, turn in enumerate(turns)
        if turn["images"] and (at == 0 or shown[at] != shown[at - 1])
    }


def within_limit(turns: list[Row], limit: int | None) -> dict[int, list[str]]:
    """The question's own images come first, then the case's film, then the latest that fit.

    The first of these is kept even if it is over the limit, and is then sent as one sheet.
    """
    every = showings(turns)
    if limit is None or not every:
        return every
    own = [max(every)] if turns[-1]["images"] else []
    films = [at for at in every if turns[at]["turn"] == 0 and turns[at]["path"] != "path2"]
    kept: dict[int, list[str]] = {}
    room = limit
    for at in dict.fromkeys([*own, *films[-1:], *reversed(every)]):
        if not kept or len(every[at]) <= room:
            kept[at] = every[at]
            room -= 1 if len(every[at]) > limit else len(every[at])
    return kept


def messages_for(
    turns: list[Row], replies: list[str], options: Options, image: Callable[[str], bytes] | None
) -> list[Message]:
    """`replies` answer every turn but the last. Without `image`, no images are sent."""
    words = instructions()
    system = words["system"] if options.system is None else options.system
    messages = [Message("system", system)] if system else []
    every, kept = showings(turns), within_limit(turns, options.max_images)
    for at, turn in enumerate(turns):
        text = prompt(turn, options.blind, options.likelihood)
        images = tuple(map(image, kept.get(at, ()))) if image else ()
        if options.max_images and len(images) > options.max_images:
            images, text = (sheet(images, options.image_size),), f"{words['sheet']}\n{text}"
        elif image and at in every and at not in kept:
            text = f"{words['left_out']}\n{text}"
        messages.append(Message("user", text, images, turn["item_id"]))
        messages += [Message("assistant", reply) for reply in replies[at : at + 1]]
    return messages


def sheet(images: tuple[bytes, ...], size: int) -> bytes:
    """Several images as one, numbered in reading order."""
    columns = math.ceil(math.sqrt(len(images)))
    side = size // columns
    page = Image.new("RGB", (side * columns, side * math.ceil(len(images) / columns)))
    for at, content in enumerate(images):
        tile = Image.open(io.BytesIO(content)).convert("RGB")
        tile.thumbnail((side - 2, side - 2))
        ImageDraw.Draw(tile).text(
            (4, 0), str(at + 1), "yellow", font_size=side / 12, stroke_width=2, stroke_fill="black"
        )
        page.paste(tile, (at % columns * side, at // columns * side))
    page.save(joined := io.BytesIO(), "JPEG", quality=FILM_QUALITY)
    return joined.getvalue()
