"""Open-I, Indiana University's films and reports."""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from pipeline.common.errors import CxrforgeError
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending
from pipeline.sources.listing import Layout, Listing, Record

FOLDER = "ecgen-radiology"
ARCHIVE = "NLMCXR_reports.tgz"
TERMS = "Open-I, Indiana University and the NLM (Demner-Fushman et al., 2016). CC BY-NC-ND 4.0."
UNLABELLED = "no indexing"


def has_reports(root: Path) -> bool:
    return (root / ARCHIVE).is_file() or (root / FOLDER).is_dir()


def film_index(files: list[str]) -> dict[str, str]:
    """The DICOM files lack the `CXR` with which the reports and the PNGs begin."""
    present = by_ending(files, 1)
    return {f"CXR{name}": path for name, path in present.items()} | present


def _read(download: Download) -> Listing:
    listing, present = Listing("Open-I", TERMS), film_index(download.files)
    for name, content in _reports(download):
        try:
            report = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            listing.broken.append((name, f"it is not whole XML ({error})"))
            continue
        study = next((node.get("id") for node in report.iter("uId")), None) or Path(name).stem
        sections = [f"{n.get('Label')}: {n.text}" for n in report.iter("AbstractText") if n.text]
        terms = dict.fromkeys((n.text or "").split("/")[0].strip() for n in report.iter("major"))
        for film in report.iter("parentImage"):
            image_id = film.get("id", "")
            record = Record(
                image_id,
                present.get(image_id, ""),
                # Each patient has one report.
                patient_id=study,
                study_id=study,
                labels=tuple(
                    (term, "present") for term in terms if term.lower() not in ("", UNLABELLED)
                ),
                labelled_by="person",
                report="\n\n".join(sections) or None,
            )
            listing.add(record, image_id)
    return listing


def _reports(download: Download) -> Iterator[tuple[str, bytes]]:
    homes = [folder for folder in download.folders if has_reports(folder)]
    root = next((home for home in homes if (home / FOLDER).is_dir()), homes[0])
    if unpacked := sorted(root.glob(f"{FOLDER}/[!.]*.xml")):
        yield from ((path.relative_to(root).as_posix(), path.read_bytes()) for path in unpacked)
        return
    try:
        with tarfile.open(download.use(root / ARCHIVE)) as archive:
            for member in archive:
                if member.name.endswith(".xml") and (file := archive.extractfile(member)):
                    yield f"{ARCHIVE}/{member.name}", file.read()
    except (tarfile.TarError, EOFError, FileNotFoundError):
        raise CxrforgeError(
            f"{root / ARCHIVE} is missing or incomplete. Download it again."
        ) from None


OPEN_I = Layout(55, has_reports, _read, "open_i")
