"""Any folder of DICOM, JPEG or PNG files: what is read when no other layout fits."""

from pipeline.sources.files import ids_from_paths
from pipeline.sources.listing import Listing, Record

OWN_TERMS = "Unknown to cxrforge. Check the collection's terms before sharing anything."


def read_folder(files: list[str]) -> Listing:
    records = [Record(image_id, path) for path, image_id in ids_from_paths(files).items()]
    return Listing("folder", OWN_TERMS, records)
