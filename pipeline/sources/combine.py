"""Several collections as one listing, in which every id starts with its collection's name."""

import re
from dataclasses import replace

from pipeline.sources.listing import Listing, Record


def combine(listings: list[Listing]) -> Listing:
    if len(listings) == 1:
        return listings[0]
    parts = dict(sorted(zip(_short_names(listings), listings, strict=True)))
    whole = Listing(
        " + ".join(part.name if part.is_published else key for key, part in parts.items()),
        " ".join(f"{key}: {part.terms}" for key, part in parts.items()),
        restricted=any(part.restricted for part in listings),
        parts=parts,
    )
    for key, part in parts.items():
        whole.records += [_within(key, record) for record in part.records]
        whole.unread += [_within(key, record) for record in part.unread]
        whole.boxes += [box | {"image_id": f"{key}/{box['image_id']}"} for box in part.boxes]
        whole.notes += [f"{key}: {note}" for note in part.notes]
        whole.absent += [f"{key}/{name}" for name in part.absent]
        whole.broken += part.broken
        # A second copy of every record would only take memory.
        part.records, part.unread, part.boxes = [], [], []
    whole.records.sort(key=lambda record: record.image_id)
    return whole


def _within(source: str, record: Record) -> Record:
    return replace(record, image_id=f"{source}/{record.image_id}", source=source)


def _short_names(listings: list[Listing]) -> list[str]:
    """A dataset's own name, or else its folder's, with as many parents as tell it apart."""
    trails = [
        (listing.name,) if listing.is_published else listing.homes[0].parts for listing in listings
    ]
    names = [_plain(trail[-1:]) for trail in trails]
    for depth in range(2, max(map(len, trails)) + 1):
        names = [
            _plain(trail[-depth:]) if names.count(name) > 1 else name
            for name, trail in zip(names, trails, strict=True)
        ]
    return [f"{name}-{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _plain(words: tuple[str, ...]) -> str:
    return re.sub(r"[^\w.]+", "-", " ".join(words).lower()).strip("-.") or "source"
