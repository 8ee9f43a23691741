"""The landmark networks' loss. A target of NaN was not marked, and counts for nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.segmentation.heatmaps import TAUGHT_DEVIATION
from pipeline.segmentation.marks import SIDES, Layout

# The standard deviation of a target, in cells: along an axis that matters, and along the other.
TIGHT, LOOSE = TAUGHT_DEVIATION, 1.6
MASK_ENTROPY_WEIGHT, MASK_DICE_WEIGHT, DISTANCE_WEIGHT = 10, 4, 0.3


def landmark_loss(
    layout: Layout, outputs: Tensor, masks: Tensor, points: Tensor, lines: Tensor
) -> Tensor:
    outputs, count = outputs.contiguous(), len(layout.points)
    places, seen = outputs[:, len(layout.masks) :].chunk(2, dim=1)
    loss = _point_loss(layout, places[:, :count], seen[:, :count], points)
    if layout.lines:
        loss = loss + _line_loss(places[:, count:], seen[:, count:], lines)
    if layout.masks:
        loss = loss + _mask_loss(outputs[:, : len(layout.masks)], masks)
    return loss


def _point_loss(layout: Layout, scores: Tensor, seen: Tensor, targets: Tensor) -> Tensor:
    log_heat = scores.flatten(2).log_softmax(2).view_as(scores)
    heat, known = log_heat.exp(), ~targets[..., 0].isnan()
    truth, bells, errors = targets.nan_to_num(), [], []
    for at, (axis, shares) in enumerate((("x", heat.sum(2)), ("y", heat.sum(3)))):
        matters = scores.new_tensor([axis in own for own in layout.points.values()])
        cells = _cells(shares)
        bells.append(_bell(cells, truth[..., at], LOOSE + (TIGHT - LOOSE) * matters[:, None]))
        errors.append((shares @ cells - truth[..., at]) * matters)
    entropy = -torch.einsum("bpyx,bpx,bpy->bp", log_heat, *bells)
    error = torch.stack(errors, dim=2)
    loss = _mean(entropy + DISTANCE_WEIGHT * error.abs().sum(2), known)
    if "carina" in layout.points:
        # The angle needs the three points to err together.
        carina = list(layout.points).index("carina")
        bronchi = [list(layout.points).index(f"{side}_bronchus") for side in SIDES]
        apart = (error[:, bronchi] - error[:, [carina]]).abs().sum(2)
        loss = loss + DISTANCE_WEIGHT * _mean(apart, known[:, bronchi] & known[:, [carina]])
    return loss + _seen_loss((heat.detach() * seen).sum((2, 3)), targets[..., 2])


def _line_loss(scores: Tensor, seen: Tensor, targets: Tensor) -> Tensor:
    log_heat, cells, truth = scores.log_softmax(3), _cells(scores), targets[..., 0].nan_to_num()
    heat = log_heat.exp()
    entropy = -(log_heat * _bell(cells, truth, TIGHT)).sum(3)
    each = entropy + 2 * DISTANCE_WEIGHT * (heat @ cells - truth).abs()
    # Each line counts alike, however many rows it spans.
    rows = ~targets[..., 0].isnan()
    loss = _mean((each * rows).sum(2) / rows.sum(2).clamp(min=1), rows.any(2))
    return 2 * loss + _seen_loss((heat.detach() * seen).sum(3), targets[..., 1])


def _mask_loss(scores: Tensor, targets: Tensor) -> Tensor:
    truth, guess = targets.nan_to_num(), scores.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits(scores, truth, reduction="none")
    dice = (2 * (guess * truth).sum((2, 3)) + 1) / ((guess**2 + truth**2).sum((2, 3)) + 1)
    each = MASK_ENTROPY_WEIGHT * entropy.mean((2, 3)) + MASK_DICE_WEIGHT * (1 - dice)
    return _mean(each, ~targets[:, :, 0, 0].isnan())


def _seen_loss(scores: Tensor, targets: Tensor) -> Tensor:
    each = functional.binary_cross_entropy_with_logits(
        scores, targets.nan_to_num(), reduction="none"
    )
    return 1.5 * _mean(each, ~targets.isnan())


def _cells(along_last_axis: Tensor) -> Tensor:
    return torch.arange(along_last_axis.shape[-1], device=along_last_axis.device) + 0.5


def _bell(cells: Tensor, centre: Tensor, deviation: Tensor | float) -> Tensor:
    return (-0.5 * ((cells - centre[..., None]) / deviation) ** 2).softmax(-1)


def _mean(values: Tensor, known: Tensor) -> Tensor:
    return (values * known).sum() / known.sum().clamp(min=1)
