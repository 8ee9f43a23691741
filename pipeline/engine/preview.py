"""What `--dry-run` shows. It rests on file names and tables alone, and writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pipeline.engine.plan import Plan
from pipeline.sources.listing import Record
from pipeline.sources.views import may_be_frontal

# From docs/speed.md: first builds on two cores.
SECONDS_TO_START, SECONDS_PER_FILM, SECONDS_PER_CXAS_FILM = 40, 0.08, 1.1
TABLE_BYTES_PER_FILM = 13_000
RASTER_ENDINGS = (".jpg", ".jpeg", ".png")


def preview(plan: Plan) -> Iterator[str]:
    listing = plan.listing
    by_source = defaultdict(list)
    for record in listing.records:
        by_source[record.source].append(record)
    boxed = {box["image_id"] for box in listing.boxes}
    for source, records in by_source.items():
        own = listing.parts[source] if source else listing
        restricted = own.restricted or plan.settings.release.restricted
        yield f"Source: {own.name}{f', as {source}' if source else ''}"
        yield f"  Recognised in: {', '.join(map(str, own.homes))}"
        yield f"  Terms: {'Restricted. ' if restricted else ''}{own.terms}"
        yield f"  Images: {len(records):,}"
        if own.absent:
            yield f"  Listed but absent: {len(own.absent):,}, such as {own.absent[0]}"
        yield f"  Patients: {_patients(records)}"
        supplies = _supplies(plan, records, boxed)
        for suite in plan.suites:
            if suite.name in supplies:
                found = [f"{count:,} {what}" for what, count in supplies[suite.name] if count]
                needs = ", or ".join(what for what, _ in supplies[suite.name])
                yield f"  {suite.name}: " + (", ".join(found) or f"nothing yet; it needs {needs}")
    yield from (f"Note: {note}" for note in listing.notes)
    yield from (f"Note: {task} is unavailable: {why}." for task, why in plan.unavailable.items())
    if any(map(_may_have_a_header, listing.records)):
        yield "Note: DICOM headers were not read. They may add patients, views and dates."
    yield from _costs(plan)
    yield "Nothing was written. QC and balancing will leave fewer cases than there are films."


def _may_have_a_header(record: Record) -> bool:
    return not record.path.lower().endswith(RASTER_ENDINGS)


def _is_measured(record: Record) -> bool:
    return not record.modality and may_be_frontal(record.stated_view)


def _patients(records: list[Record]) -> str:
    named = len({record.patient_id for record in records} - {None})
    unnamed = sum(record.patient_id is None for record in records)
    return f"{named:,}" + (f", and {unnamed:,} images with no patient id" if unnamed else "")


def _supplies(
    plan: Plan, records: list[Record], boxed: set[str]
) -> dict[str, list[tuple[str, int]]]:
    """By suite: what it makes questions of, and how much of that there is."""
    frontal = list(filter(_is_measured, records))
    visits = {
        (r.patient_id, r.visit_order, r.day, r.seconds)
        for r in frontal
        if r.patient_id and (r.visit_order, r.day) != (None, None)
    }
    returning = sum(count > 1 for count in Counter(visit[0] for visit in visits).values())
    reported = sum(map(plan.annotations.describes, records))
    measured = ("films that may be frontal", len(frontal))
    return {
        "cxreasonbench": [measured],
        "mmxu": [("patients with several ordered visits", returning)],
        "cxrbench": [
            ("films with a stated view", sum(bool(r.stated_view) for r in records)),
            ("films with labels", sum(bool(r.labels) for r in records)),
            ("films with boxes", sum(r.image_id in boxed for r in records)),
            ("films with a report or scene graph", reported),
            ("films with questions", sum(bool(r.questions) for r in records)),
        ],
        "xpcr": [measured, ("images of other modalities", sum(bool(r.modality) for r in records))],
    }


def _costs(plan: Plan) -> Iterator[str]:
    records = plan.listing.records
    each = SECONDS_PER_CXAS_FILM if plan.settings.segmenter.kind == "cxas" else SECONDS_PER_FILM
    minutes = (SECONDS_TO_START + each * len(records)) / 60
    time = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(1, round(minutes))} min"
    megabytes = max(1, round(len(records) * TABLE_BYTES_PER_FILM / 1e6))
    yield f"Time: about {time} for a first build on two cores"
    yield f"Disk: about {megabytes:,} MB of tables, plus the pictures of the release and the report"
