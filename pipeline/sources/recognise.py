"""Chooses the layout for a folder and applies the user's corrections to its listing."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from pipeline.discovery import discover
from pipeline.errors import CxrforgeError, UsageError
from pipeline.settings import ImageSettings
from pipeline.sources.files import BUILD_MARKER, image_files
from pipeline.sources.folder import read_folder
from pipeline.sources.listing import Layout, Listing, Record

MAX_WRAPPING_FOLDERS = 5


def list_source(source: Path, settings: ImageSettings, masks: Path | None = None) -> Listing:
    """`masks` is the segmenter's own folder, whose pictures are no films."""
    if not source.is_dir():
        raise UsageError(f"{source} is not a folder. Name the folder that holds the collection.")
    layout, root = _find_layout(source)
    files, skipped = image_files(root)
    if masks is not None and masks != root and masks.is_relative_to(root):
        inside = f"{masks.relative_to(root).as_posix()}/"
        files = [path for path in files if not path.startswith(inside)]
    listing = layout.read(root, files) if layout else read_folder(files)
    listing.notes += skipped
    if not listing.records:
        listed = f" ({len(listing.absent):,} listed files are absent)" if listing.absent else ""
        raise CxrforgeError(
            f"{source} holds no DICOM, JPEG or PNG images{listed}. Check that the disk is mounted "
            "and the archives are unpacked."
        )
    if root != source:
        inner = root.relative_to(source)
        listing.records = [_below(inner, record) for record in listing.records]
    _merge_repeats(listing, source)
    _apply_corrections(listing, settings)
    return listing


def _below(folder: Path, record: Record) -> Record:
    report_file = record.report_file and (folder / record.report_file).as_posix()
    return replace(record, path=(folder / record.path).as_posix(), report_file=report_file)


def _find_layout(source: Path) -> tuple[Layout | None, Path]:
    """Downloads often arrive wrapped in folders that hold one folder and nothing else."""
    layouts = sorted(discover("pipeline.sources", Layout), key=lambda layout: layout.rank)
    root = source
    for _ in range(MAX_WRAPPING_FOLDERS):
        for layout in layouts:
            if layout.recognises(root):
                return layout, root
        inner = [
            path
            for path in root.iterdir()
            if not path.name.startswith(".")
            and path.name not in ("index.html", "robots.txt")
            and not (path / BUILD_MARKER).exists()
        ]
        if len(inner) != 1 or not inner[0].is_dir():
            break
        root = inner[0]
    return None, source


def _merge_repeats(listing: Listing, source: Path) -> None:
    listing.records = sorted(set(listing.records), key=lambda record: record.image_id)
    for image_id, count in Counter(record.image_id for record in listing.records).items():
        if count > 1:
            raise CxrforgeError(
                f"The tables in {source} list {image_id} {count} times, with different details. "
                "Keep one row for it."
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
