"""SIIM-ACR pneumothorax."""

from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.run_lengths import SIDE, mask_boxes

TABLES = ("*train-rle.csv", "stage_2_train.csv")
TERMS = "SIIM-ACR Pneumothorax Segmentation (2019). The competition's rules apply to the images."


def _read(download: Download) -> Listing:
    listing, present = Listing("SIIM-ACR", TERMS, restricted=True), by_ending(download.files, 1)
    positive: dict[str, bool] = {}
    for row in download.rows(download.tables(*TABLES)[0], "image_id", "encoded_pixels"):
        image_id = row["image_id"]
        positive[image_id] = positive.get(image_id, False) or row["encoded_pixels"] not in (
            "",
            "-1",
        )
        for box in mask_boxes(row, "encoded_pixels") if image_id in present else ():
            listing.add_box(image_id, "Pneumothorax", box, SIDE, SIDE)
    for image_id, found in positive.items():
        labels = (("Pneumothorax", "present" if found else "absent"),)
        listing.add(
            Record(image_id, present.get(image_id, ""), labels=labels, labelled_by="person"),
            image_id,
        )
    return listing


SIIM = Layout(45, lambda root: bool(find_tables(root, *TABLES)), _read, "siim")
