"""`LandmarkNetwork` and `ScreenNetwork` again, as ONNX graphs. A test holds the two forms equal."""

from pipeline.segmentation.film_masks import FAULTS
from pipeline.segmentation.marks import Layout
from pipeline.segmentation.network_input import CHANNELS, SCREEN_SIZE
from pipeline.segmentation.runners.graphs import int8, tiles
from pipeline.segmentation.runners.graphs.graph import INPUT, Graph
from pipeline.segmentation.runners.graphs.tiles import Features, Tiling
from pipeline.segmentation.runners.graphs.weights import Weights

# The side of the squares that the screen averages over.
POOLED = 4


def landmark_graph(weights: Weights, layout: Layout, in_int8: bool) -> bytes:
    """The pyramid places the marks to a fraction of a cell, so it is always in float32."""
    size = layout.input_height, layout.input_width
    graph = Graph((CHANNELS, *size))
    stages = _resnet(graph, weights, "encoder", size, 4 if layout.masks else 3, in_int8)
    merged = stages[-1]
    if layout.masks:
        merged = tiles.convolve(graph, merged, weights.plain("context"))
    else:
        for number, stride in enumerate((2, 1, 1)):
            layer = weights.sequence(f"context.{number}", stride)
            merged = tiles.rectify(graph, tiles.convolve(graph, merged, layer))
    for number, stage in enumerate(stages[2::-1]):
        lateral = tiles.convolve(graph, stage, weights.plain(f"laterals.{number}"))
        merged = tiles.add_doubled(graph, merged, lateral)
        merged = tiles.convolve(graph, merged, weights.sequence(f"merges.{number}"))
        merged = tiles.rectify(graph, merged)
    head = weights.plain("head")
    kernel = head.kernel.reshape(layout.channels, merged.channels)
    scores = graph.add("Gemm", kernel, tiles.to_cells(graph, merged), head.bias[:, None], transB=1)
    return graph.serialised(graph.reshape(scores, -1, merged.tiling.height, merged.tiling.width))


def screen_graph(weights: Weights, in_int8: bool) -> bytes:
    graph = Graph((CHANNELS, SCREEN_SIZE, SCREEN_SIZE))
    last = _resnet(graph, weights, "features", (SCREEN_SIZE, SCREEN_SIZE), 3, in_int8)[-1]
    # Averaging and then weighing is the same as giving each cell a share of the weight.
    pooled = weights["head.2.weight"].reshape(len(FAULTS), last.channels, 2, 2)
    shares = pooled.repeat(POOLED, axis=2).repeat(POOLED, axis=3) / POOLED**2
    kernel = shares.transpose(2, 3, 1, 0).reshape(-1, len(FAULTS))
    logits = graph.add("MatMul", graph.reshape(tiles.to_cells(graph, last), -1), kernel)
    return graph.serialised(graph.add("Add", logits, weights["head.2.bias"]))


def _resnet(
    graph: Graph, weights: Weights, name: str, size: tuple[int, int], depth: int, in_int8: bool
) -> list[Features]:
    """The outputs of a ResNet-18's first `depth` stages."""
    stem = weights.normalised(f"{name}.conv1", f"{name}.bn1")
    image = graph.add("Conv", INPUT, stem.kernel, stem.bias, strides=[2, 2], pads=[3] * 4)
    image = graph.add("Relu", image)
    image = graph.add("MaxPool", image, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    image = graph.add("Transpose", image, perm=[0, 2, 3, 1])
    stages = [
        [weights.block(f"{name}.layer{n}.0", min(n, 2)), weights.block(f"{name}.layer{n}.1", 1)]
        for n in range(1, depth + 1)
    ]

    def tiled(image: str, stage: int) -> Features:
        channels = len(stages[stage][0].first.kernel)
        tiling = Tiling(*(side // 2 ** (stage + 2) for side in size))
        return tiles.from_cells(graph, graph.reshape(image, -1, channels), tiling, channels)

    if in_int8:
        return [tiled(each, n) for n, each in enumerate(int8.encode(graph, image, stem, stages))]
    features, outputs = tiled(image, 0), []
    for blocks in stages:
        for block in blocks:
            features = tiles.residual_block(graph, features, block)
        outputs.append(features)
    return outputs
