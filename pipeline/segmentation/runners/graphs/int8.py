"""A ResNet's stages in 8-bit integers, for processors with instructions that make those quick.

Nothing is calibrated. Batch normalisation has recorded how far each channel ranged on the training
films, so a user's own networks get steps that suit their films.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.segmentation.runners.graphs.graph import Graph
from pipeline.segmentation.runners.graphs.weights import Block, NormalisedConvolution

# A channel's range reaches this many standard deviations from its mean.
REACH = 6.5
# The first convolution answers to sharp edges, such as wires, and has longer tails.
STEM_REACH = 8
# No channel's range is taken as less than this share of the widest one's.
NARROWEST = 1 / 8
LEVELS = 255
# Without VNNI, two neighbouring products are added in 16 bits. They fit if their weights' sum is
# within 128, and rounding may add 2. So every processor gives the same integers.
LARGEST_WEIGHT = 126
ONE, ZERO = np.float32(1), np.uint8(0)


@dataclass(frozen=True)
class Integers:
    """Channels last. A value is (integer - zero) * step * profile[channel].

    Maps can be added only if they have the same profile.
    """

    name: str
    profile: Array
    step: float
    zero: int = 0


def encode(
    graph: Graph, image: str, stem: NormalisedConvolution, stages: list[list[Block]]
) -> list[str]:
    """Each stage's output. Like `image`, which is the stem's, they are float32, channels last."""
    ceilings = _ceilings(stem, stages)
    profile = _profile(np.max(ceilings[0], axis=0))
    step = _largest(_highest(stem, STEM_REACH), profile) / LEVELS
    scaled = graph.add("Mul", image, 1 / (step * profile))
    features, outputs = Integers(graph.add("QuantizeLinear", scaled, ONE, ZERO), profile, step), []
    for blocks, own in zip(stages, ceilings, strict=True):
        profile = _profile(np.max(own, axis=0))
        for block, ceiling in zip(blocks, own, strict=True):
            features = _residual_block(graph, features, block, profile, ceiling)
        values = graph.add("DequantizeLinear", features.name, ONE, ZERO)
        outputs.append(graph.add("Mul", values, features.step * profile))
    return outputs


def _ceilings(stem: NormalisedConvolution, stages: list[list[Block]]) -> list[list[Array]]:
    """How high each block's channels reach. Means and variances add up along the shortcuts."""
    mean, deviation = stem.mean, stem.deviation * STEM_REACH / REACH
    ceilings: list[list[Array]] = [[] for _ in stages]
    for blocks, own in zip(stages, ceilings, strict=True):
        for block in blocks:
            if block.shortcut:
                mean, deviation = block.shortcut.mean, block.shortcut.deviation
            mean, deviation = mean + block.second.mean, np.hypot(deviation, block.second.deviation)
            own.append(mean + REACH * deviation)
            mean = mean.clip(0)
    return ceilings


def _residual_block(
    graph: Graph, features: Integers, block: Block, profile: Array, ceiling: Array
) -> Integers:
    inner = _convolve(graph, features, block.first, _profile(_highest(block.first)), 0)
    # The sum is rectified, so neither term need go lower than the other can lift it.
    if block.shortcut:
        lift = _largest(_highest(block.second), profile)
        features = _convolve(graph, features, block.shortcut, profile, lift)
    branch = _convolve(
        graph, inner, block.second, profile, (LEVELS - features.zero) * features.step
    )
    step = _largest(ceiling, profile) / LEVELS
    terms = [(each.name, np.float32(each.step), np.uint8(each.zero)) for each in (branch, features)]
    operands = *terms[0], *terms[1], np.float32(step), ZERO
    return Integers(graph.add("QLinearAdd", *operands, domain="com.microsoft"), profile, step)


def _convolve(
    graph: Graph, features: Integers, layer: NormalisedConvolution, profile: Array, depth: float
) -> Integers:
    """Outputs are cut off at `depth` below zero. A depth of 0 rectifies them."""
    depth = min(depth, _largest(REACH * layer.deviation - layer.mean, profile))
    step = (_largest(_highest(layer), profile) + depth) / LEVELS
    zero = round(depth / step)
    kernel, scales = rounded(layer.kernel * (features.step * features.profile)[:, None, None])
    # A dead filter has only its bias, which must still fit in 32 bits.
    floor = (np.abs(layer.bias) + step) / 2**30
    kernel[scales < floor], scales = 0, np.maximum(scales, floor)
    name = graph.add(
        "QLinearConv",
        *(features.name, ONE, np.uint8(features.zero)),
        *(kernel, scales / (step * profile), np.zeros(len(kernel), np.int8)),
        *(ONE, np.uint8(zero), np.rint(layer.bias / scales).astype(np.int32)),
        strides=[layer.stride] * 2,
        pads=[kernel.shape[2] // 2] * 4,
        channels_last=1,
        domain="com.microsoft",
    )
    return Integers(name, profile, step, zero)


def rounded(kernel: Array) -> tuple[Array, Array]:
    """As 8-bit integers, with a scale for each filter.

    Neighbouring cells hold much the same, so the errors within each 3 x 3 are made to cancel.
    """
    pairs = kernel[:, ::2] + kernel[:, 1::2]
    largest = np.maximum(*(np.abs(each).max(axis=(1, 2, 3)) for each in (kernel, pairs)))
    scales = (largest / LARGEST_WEIGHT).clip(1e-30)
    exact = kernel.reshape(*kernel.shape[:2], -1) / scales[:, None, None]
    nearest = np.rint(exact)
    lacking = np.rint((exact - nearest).sum(axis=2, keepdims=True))
    # Those that came closest to rounding the other way make up the lack.
    turn = ((nearest - exact) * np.sign(lacking)).argsort(axis=2).argsort(axis=2)
    nearest += np.sign(lacking) * (turn < np.abs(lacking))
    return nearest.reshape(kernel.shape).astype(np.int8), scales


def _highest(layer: NormalisedConvolution, reach: float = REACH) -> Array:
    highest: Array = layer.mean + reach * layer.deviation
    return highest


def _profile(ceiling: Array) -> Array:
    """A narrow channel gets finer steps, but not so fine that its weights become coarse."""
    profile: Array = np.sqrt((ceiling / max(ceiling.max(), 1e-6)).clip(NARROWEST))
    return profile


def _largest(values: Array, profile: Array) -> float:
    return max(float((values / profile).max()), 1e-6)
