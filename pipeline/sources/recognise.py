"""Finds the collections in the source folders, and chooses the layout of each."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.common.discovery import discover
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.settings import ImageSettings
from pipeline.sources.combine import combine
from pipeline.sources.download import Download
from pipeline.sources.folder import read_folder, restrict_by_paths
from pipeline.sources.listing import Layout, Listing
from pipeline.sources.patients import check_ids
from pipeline.sources.survey import Survey


@dataclass
class _Found:
    layout: Layout
    homes: list[Path]


def common_folder(sources: Sequence[Path]) -> Path:
    """The one that every film's path is relative to."""
    return sources[0] if len(sources) == 1 else Path(os.path.commonpath(sources))


def list_source(
    source: Path | Sequence[Path], settings: ImageSettings, masks: Path | None = None
) -> Listing:
    """`masks` is the segmenter's own folder or table, whose pictures are no films."""
    sources = [source] if isinstance(source, Path) else sorted(set(source))
    survey = Survey(common_folder(sources))
    for folder in sources:
        if not folder.is_dir():
            raise UsageError(
                f"{folder} is not a folder. Name the folder that holds the collection."
            )
        for outer in set(sources).intersection(folder.parents):
            raise UsageError(f"{folder} lies inside {outer}. Name only one of the two.")
        survey.walk(folder, masks)
    used: set[Path] = set()
    listings = list(_read_recognised(survey, sources, used))
    plain, unlisted = _left_over(survey, sources, listings)
    filled = [listing for listing in listings + plain if listing.records]
    notes = [_without_films(listing) for listing in listings if not listing.records]
    if unlisted and filled:
        tables = ", ".join(sorted({table.name for table in used})[:3]) or "a table"
        notes.append(
            f"Images left out because they are not in {tables}, or are second copies: "
            f"{len(unlisted):,}, such as {unlisted[0]}."
        )
    notes += survey.passed_over(used)
    _require_films(survey, sources, filled, notes)
    for each in filled:
        _merge_repeats(each)
        check_ids(each)
    listing = combine(filled)
    listing.notes += notes
    _apply_corrections(listing, settings)
    return listing


def _recognise(survey: Survey) -> list[_Found]:
    """Folders of one published dataset are one collection, so that no patient is in two."""
    layouts = sorted(discover("pipeline.sources", Layout), key=lambda layout: layout.rank)
    found: dict[object, _Found] = {}
    owners: dict[Path, Layout] = {}
    for folder in sorted(survey.folders, key=lambda folder: (len(folder.parts), folder)):
        above = next((owners[parent] for parent in folder.parents if parent in owners), None)
        possible = [
            layout
            for layout in layouts
            if above is None or (above.family is not None and layout.family == above.family)
        ]
        if layout := next((layout for layout in possible if layout.recognises(folder)), None):
            owners[folder] = layout
            collection = found.setdefault(layout.family or folder, _Found(layout, []))
            collection.layout = min(collection.layout, layout, key=lambda each: each.rank)
            collection.homes.append(folder)
    return list(found.values())


def _read_recognised(survey: Survey, sources: list[Path], used: set[Path]) -> Iterator[Listing]:
    """Each is offered whatever lies in no other's folder, as tables and films often lie apart."""
    collections = _recognise(survey)
    for found in collections:
        others = [home for other in collections if other is not found for home in other.homes]
        foreign = tuple(_prefix(survey.root, home) for home in others)
        elsewhere = [
            folder
            for folder in sorted(survey.folders - set(found.homes))
            if not any(map(folder.is_relative_to, others))
        ]
        files = [path for path in survey.images if not path.startswith(foreign)]
        # Of two copies of a film, the one beside the tables is taken.
        own = tuple(_prefix(survey.root, home) for home in found.homes)
        files.sort(key=lambda path: not path.startswith(own))
        download = Download(survey.root, files, found.homes + elsewhere)
        listing = found.layout.read(download)
        used |= download.used
        listing.homes = found.homes
        listing.is_published = found.layout.family is not None
        wide = listing.is_published or len(collections) == 1
        listing.report_folders = sources if wide else found.homes
        if found.layout.family != "mimic":
            restrict_by_paths(listing, survey.root)
        yield listing


def _left_over(
    survey: Survey, sources: list[Path], listings: list[Listing]
) -> tuple[list[Listing], list[str]]:
    """Subfolders that no table touches are read as they are. Other unlisted images are left out."""
    listed = {record.path for listing in listings for record in listing.records}
    homes = tuple(_prefix(survey.root, home) for each in listings for home in each.homes)
    if not (rest := [path for path in survey.images if path not in listed]):
        return [], []
    plain, taken = [], set[str]()
    for source in sources:
        prefix = _prefix(survey.root, source)
        branches = defaultdict(list)
        for path in survey.images:
            if path.startswith(prefix):
                first, slash, _ = path.removeprefix(prefix).partition("/")
                branches[first if slash else ""].append(path)
        files = [
            path
            for paths in branches.values()
            if listed.isdisjoint(paths)
            for path in paths
            if not path.startswith(homes)
        ]
        taken.update(files)
        plain.append(listing := read_folder(files, prefix))
        listing.homes = listing.report_folders = [source]
        restrict_by_paths(listing, survey.root)
    return plain, [path for path in rest if path not in taken]


def _prefix(root: Path, folder: Path) -> str:
    return "" if folder == root else f"{folder.relative_to(root).as_posix()}/"


def _without_films(listing: Listing) -> str:
    absent = listing.absent
    listed = f". Listed but absent: {len(absent):,}, such as {absent[0]}" if absent else ""
    return f"No film of the {listing.name} in {listing.homes[0]} was found{listed}."


def _require_films(
    survey: Survey, sources: list[Path], filled: list[Listing], notes: list[str]
) -> None:
    """A source that gives nothing is most likely an empty mount point."""
    for source in sources:
        prefix = _prefix(survey.root, source)
        has_tables = any(home.is_relative_to(source) for each in filled for home in each.homes)
        has_images = any(path.startswith(prefix) for path in survey.images)
        if not (has_tables or (filled and has_images)):
            lack = "no image that its tables list" if has_images else "no DICOM, JPEG or PNG images"
            remedy = "Check that the disk is mounted and the archives are unpacked."
            raise CxrforgeError(" ".join([f"{source} holds {lack}.", *notes, remedy]))


def _merge_repeats(listing: Listing) -> None:
    listing.records = sorted(set(listing.records), key=lambda record: record.image_id)
    for image_id, count in Counter(record.image_id for record in listing.records).items():
        if count > 1:
            raise CxrforgeError(
                f"The tables in {listing.homes[0]} list {image_id} {count} times, with different "
                "details. Keep one row for it."
            )


def _apply_corrections(listing: Listing, settings: ImageSettings) -> None:
    known = {record.image_id for record in listing.records}
    for key, named in (("exclude", settings.exclude), ("views", settings.views)):
        if unknown := sorted(set(named) - known):
            listing.notes.append(
                f"images.{key} names {len(unknown)} ids that the source lacks, such as "
                f"'{unknown[0]}'. An id looks like '{listing.records[0].image_id}'."
            )
    excluded = known & set(settings.exclude)
    if excluded:
        listing.notes.append(f"images.exclude leaves out {len(excluded):,} of the images.")
    listing.unread += [record for record in listing.records if record.image_id in excluded]
    listing.records = [
        replace(record, stated_view=settings.views.get(record.image_id, record.stated_view))
        for record in listing.records
        if record.image_id not in excluded
    ]
