"""Layers in float32, by Winograd's method (Lavin and Gray, CVPR 2016).

A 3 x 3 convolution gives a tile of 4 x 4 cells for 36 multiplications in place of 144, with the
same result but for rounding. ONNX Runtime does not do that by itself on x86.

A feature map is a matrix: a row for each place within a tile, and along it every tile's channels.
The last tile is always zero, and stands for the padding around the map.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.segmentation.runners.graphs.graph import Graph
from pipeline.segmentation.runners.graphs.weights import Block, Convolution

# By a tile's side: where the polynomials are evaluated, besides at infinity.
POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}
# A smaller map has so few large tiles that reading their larger kernels takes longer.
LARGE_TILES_FROM = 12
# From this many channels, it pays to give each product a node, whose weights are then kept packed.
PACKED_FROM = 256
# Bilinear doubling: four new cells from the two old ones under them, and one on either side.
DOUBLING = np.array([[1, 3, 0, 0], [0, 3, 1, 0], [0, 1, 3, 0], [0, 0, 3, 1]]) / 4


@dataclass(frozen=True)
class Tiling:
    height: int
    width: int

    @property
    def side(self) -> int:
        return 4 if min(self.height, self.width) >= LARGE_TILES_FROM else 2

    @cached_property
    def corners(self) -> Array:
        """The first row and the first column of each tile, but for the zero one."""
        return np.mgrid[0 : self.height : self.side, 0 : self.width : self.side].reshape(2, -1)

    @property
    def count(self) -> int:
        return int(self.corners.shape[1]) + 1

    def index(self, rows: Array, columns: Array) -> Array:
        """Where these cells' channels are kept. Any cell outside the map is zero."""
        side, across = self.side, -(-self.width // self.side)
        inside = (rows >= 0) & (rows < self.height) & (columns >= 0) & (columns < self.width)
        place, tile = rows % side * side + columns % side, rows // side * across + columns // side
        return np.where(inside, place * self.count + tile, self.count - 1)


@dataclass(frozen=True)
class Features:
    name: str
    tiling: Tiling
    channels: int


def from_cells(graph: Graph, cells: str, tiling: Tiling, channels: int) -> Features:
    """`cells` has a row of channels for each cell, in reading order."""
    rows, columns = _squares(tiling.corners, tiling.side)
    count = tiling.height * tiling.width
    order = np.minimum(rows * tiling.width + columns, count)
    order = np.pad(order, ((0, 0), (0, 1)), constant_values=count)
    padded = graph.add("Concat", cells, np.zeros((1, channels)), axis=0)
    name = graph.reshape(graph.add("Gather", padded, order), tiling.side**2, -1)
    return Features(name, tiling, channels)


def to_cells(graph: Graph, features: Features) -> str:
    order = features.tiling.index(*np.indices((features.tiling.height, features.tiling.width)))
    return graph.add("Gather", graph.reshape(features.name, -1, features.channels), order.ravel())


def convolve(graph: Graph, features: Features, layer: Convolution) -> Features:
    filters, _, size, _ = layer.kernel.shape
    tiling = Tiling(*(-(-side // layer.stride) for side in _size(features)))
    bias = np.concatenate([np.tile(layer.bias, tiling.count - 1), np.zeros(filters)])
    if (size, layer.stride) == (3, 1):
        return Features(_by_winograd(graph, features, layer.kernel, bias), tiling, filters)
    patches = features.name
    if (size, layer.stride) != (1, 1):
        centres = layer.stride * _squares(tiling.corners, tiling.side)
        rows, columns = np.moveaxis(_squares(centres - size // 2, size), 1, -1)
        patches = _gather(graph, features, rows, columns)
    kernel = layer.kernel.transpose(2, 3, 1, 0).reshape(-1, filters)
    products = graph.add("MatMul", graph.reshape(patches, -1, len(kernel)), kernel)
    name = graph.add("Add", graph.reshape(products, tiling.side**2, -1), bias)
    return Features(name, tiling, filters)


def rectify(graph: Graph, features: Features) -> Features:
    return replace(features, name=graph.add("Relu", features.name))


def residual_block(graph: Graph, features: Features, block: Block) -> Features:
    branch = convolve(graph, rectify(graph, convolve(graph, features, block.first)), block.second)
    shortcut = convolve(graph, features, block.shortcut) if block.shortcut else features
    return rectify(graph, replace(branch, name=graph.add("Add", branch.name, shortcut.name)))


def add_doubled(graph: Graph, coarse: Features, fine: Features) -> Features:
    """`fine`, plus `coarse` enlarged bilinearly to its size."""
    side, (height, width) = fine.tiling.side, _size(coarse)
    doubling = DOUBLING[:side, : side // 2 + 2]
    rows, columns = _squares(fine.tiling.corners // 2 - 1, doubling.shape[1])
    patches = _gather(graph, coarse, rows.clip(0, height - 1), columns.clip(0, width - 1))
    patches = graph.reshape(patches, len(rows), -1)
    return replace(fine, name=graph.add("Gemm", np.kron(doubling, doubling), patches, fine.name))


def _by_winograd(graph: Graph, features: Features, kernel: Array, bias: Array) -> str:
    tiling, channels = features.tiling, features.channels
    of_inputs, of_kernel, of_products = _transforms(tiling.side)
    span = len(of_inputs)
    patches = _gather(graph, features, *_squares(tiling.corners - 1, span))
    # Down the columns, then along the rows.
    patches = graph.add("MatMul", of_inputs, graph.reshape(patches, span, -1))
    patches = graph.add("MatMul", of_inputs, graph.reshape(patches, span, span, -1))
    kernels = np.kron(of_kernel, of_kernel) @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)
    kernels = kernels.reshape(span**2, channels, -1)
    if channels < PACKED_FROM:
        products = graph.add("MatMul", graph.reshape(patches, span**2, -1, channels), kernels)
    else:
        parts = graph.split(graph.reshape(patches, -1, channels), span**2)
        parts = [graph.add("MatMul", *pair) for pair in zip(parts, kernels, strict=True)]
        products = graph.add("Concat", *parts, axis=0)
    products = graph.reshape(products, span**2, -1)
    return graph.add("Gemm", np.kron(of_products, of_products), products, bias)


def _transforms(side: int) -> tuple[Array, Array, Array]:
    """The paper's B', G and A', by the Toom-Cook construction."""

    def evaluation(coefficients: int) -> Array:
        at_points = np.vander(POINTS[side], coefficients, increasing=True)
        return np.vstack([at_points, np.eye(coefficients)[-1]]).astype(np.float32)

    return np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T


def _squares(corners: Array, side: int) -> Array:
    """The rows and the columns of the cells in a square from each corner. The cells come first."""
    offsets = np.indices((side, side)).reshape(2, -1, *[1] * (corners.ndim - 1))
    cells: Array = corners[:, None] + offsets
    return cells


def _gather(graph: Graph, features: Features, rows: Array, columns: Array) -> str:
    """These cells' channels. The second axis runs over tiles, and gains the zero one."""
    order = features.tiling.index(rows, columns)
    zeros = np.full_like(order[:, :1], features.tiling.count - 1)
    cells = graph.reshape(features.name, -1, features.channels)
    return graph.add("Gather", cells, np.concatenate([order, zeros], axis=1))


def _size(features: Features) -> tuple[int, int]:
    return features.tiling.height, features.tiling.width
