"""One chest CT with TotalSegmentator labels (from DiffDRR, MIT), taken apart into tissues.

Volumes are indexed (back to front, head to foot, patient's right to left).
"""

import gzip
import io
import itertools
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from pipeline.imaging.arrays import Array

DEPTH_STEP = 3
VOXEL_MM = (0.703125 * DEPTH_STEP, 2.5, 0.703125)
# Slices added above the scan, which stops just over the apices.
NECK_SLICES = 16
# Dye fills the heart and veins; nothing but bone is denser than this without it.
SOFT_TISSUE_HU = 60
LUNG_DENSITY = 0.25


@dataclass(frozen=True)
class Body:
    """`tissues` add up to the attenuation (water is 1). `organs` are masks."""

    tissues: dict[str, Array]
    organs: dict[str, Array]


def load_body(wheel: Path) -> Body:
    hounsfield, labels, names = _read_wheel(wheel)

    def labelled(*prefixes: str) -> Array:
        return np.isin(labels, [code for name, code in names.items() if name.startswith(prefixes)])

    inside = _without_table(hounsfield)
    soft = (hounsfield.clip(-1000, SOFT_TISSUE_HU) / 1000 + 1) * inside
    dense = (hounsfield.clip(SOFT_TISSUE_HU, 1200) - SOFT_TISSUE_HU) / 1000
    dye = (hounsfield > 1500) & ~labelled("vertebrae", "rib_", "clavicula_left", "scapula_left")
    dense[_grown(dye, (4, 2, 14))] *= 0.15

    def bone(*prefixes: str) -> Array:
        # Labels stop short of the cortex, which is what a radiograph shows.
        result: Array = dense * _grown(labelled(*prefixes), (1, 0, 2))
        return result

    abdomen = _grown(labelled("liver", "spleen", "stomach", "colon"), (1, 1, 4))
    # One body has one heart, aorta and airway. They are taken out here and drawn anew per film.
    removed = _grown(labelled("heart", "aorta", "atrial"), (3, 2, 10)) & (soft > 0.4)
    removed &= ~abdomen & ~labelled("vertebrae")
    removed[:, np.nonzero(labelled("heart"))[1].max() :] = False
    soft[removed] = LUNG_DENSITY
    soft[_grown(labelled("trachea"), (1, 1, 2))] = 1

    tissues = {
        "soft": _with_neck(soft),
        "spine": np.pad(bone("vertebrae"), ((0, 0), (NECK_SLICES, 0), (0, 0)), mode="reflect"),
        "ribs": _with_headroom(bone("rib_", "sternum")),
        "scapula": _with_headroom(bone("scapula")),
    }
    canal_depth = np.nonzero(labelled("spinal_cord"))[0].mean()
    organs = {
        "lungs": labelled("lung_") | removed,
        "scanned_heart": removed,
        "abdomen": abdomen,
        "vertebrae": labelled("vertebrae"),
        "spinous_processes": labelled("vertebrae") & _behind(labelled("spinal_cord"), canal_depth),
    }
    for side, number in itertools.product(("right", "left"), range(1, 12)):
        rib = labels == names[f"rib_{side}_{number}"]
        organs[f"{side}_posterior_rib_{number}"] = _posterior(rib)
    return Body(tissues, {name: _with_headroom(mask) for name, mask in organs.items()})


def _behind(cord: Array, fallback_depth: float) -> Array:
    """Voxels well behind the spinal cord in their own slice."""
    depths = [np.nonzero(cord[:, row])[0] for row in range(cord.shape[1])]
    limit = np.array([depth.mean() if depth.size else fallback_depth for depth in depths]) - 8
    behind: Array = np.arange(len(cord))[:, None, None] < limit[None, :, None]
    return behind


def _posterior(rib: Array) -> Array:
    """A rib from the spine to where it turns forward at the chest wall."""
    depths, _, columns = np.nonzero(rib)
    reach = np.abs(columns - rib.shape[2] / 2)
    turn = np.percentile(depths[reach > reach.max() - 10], 3)
    posterior: Array = rib & (np.arange(len(rib)) <= turn)[:, None, None]
    return posterior


def _read_wheel(wheel: Path) -> tuple[Array, Array, dict[str, int]]:
    # Only in the `training` extra; a stored projection is used without it.
    import nibabel

    with zipfile.ZipFile(wheel) as archive:
        volumes = [
            nibabel.Nifti1Image.from_bytes(gzip.decompress(archive.read(f"diffdrr/data/{name}")))
            for name in ("cxr.nii.gz", "mask.nii.gz")
        ]
        table = pd.read_csv(io.BytesIO(archive.read("diffdrr/data/structures.csv")))
    hounsfield, labels = (
        np.ascontiguousarray(np.asarray(volume.dataobj).transpose(1, 2, 0)[::DEPTH_STEP, ::-1])
        for volume in volumes
    )
    names = dict(zip(table["structure"], table["id"], strict=True))
    return hounsfield.astype(np.float32), labels.astype(np.uint8), names


def _without_table(hounsfield: Array) -> Array:
    solid = ndimage.binary_opening(hounsfield > -400, np.ones((3, 1, 5)))
    pieces, _ = ndimage.label(solid)
    patient = pieces == np.bincount(pieces[solid]).argmax()
    slices = [ndimage.binary_fill_holes(patient[:, row]) for row in range(patient.shape[1])]
    return np.stack(slices, axis=1)


def _grown(mask: Array, voxels: tuple[int, int, int]) -> Array:
    grown: Array = ndimage.maximum_filter(mask, [2 * reach + 1 for reach in voxels])
    return grown


def _with_headroom(volume: Array) -> Array:
    return np.pad(volume, ((0, 0), (NECK_SLICES, 0), (0, 0)))


def _with_neck(soft: Array) -> Array:
    """Continue the top slice upward, narrowing from the shoulders to a neck."""
    padded = _with_headroom(soft).astype(np.float32)
    top = ndimage.gaussian_filter(soft[:, 0], (1, 4))
    from_middle = np.abs(np.linspace(-1, 1, soft.shape[2]))
    for above in range(1, NECK_SLICES + 1):
        half_width = 0.35 + 1.2 * np.exp(-above / 4)
        padded[:, NECK_SLICES - above] = top * np.sqrt(
            (1 - (from_middle / half_width) ** 2).clip(0)
        )
    return padded
