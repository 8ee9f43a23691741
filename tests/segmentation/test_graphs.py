"""The networks as ONNX Runtime runs them, against PyTorch."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from torch.nn import functional

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import DEMO_COHORT, WEIGHTS
from pipeline.imaging.radiograph import read_radiograph
from pipeline.segmentation.landmark_network import load_network
from pipeline.segmentation.marks import LAYOUTS
from pipeline.segmentation.network_input import close_up_input, network_input
from pipeline.segmentation.protocol import OwnNetwork
from pipeline.segmentation.runners.graphs import tiles
from pipeline.segmentation.runners.graphs.graph import INPUT, Graph
from pipeline.segmentation.runners.graphs.int8 import rounded
from pipeline.segmentation.runners.graphs.runner import GraphRunner, open_session
from pipeline.segmentation.runners.graphs.weights import Convolution
from pipeline.segmentation.screen import load_screen

FILM = min(DEMO_COHORT.rglob("*.jpg"))


def bundled(name):
    return OwnNetwork(name, WEIGHTS / f"{name}.safetensors")


@cache
def input_and_torchs_output(name):
    pixels, path = read_radiograph(FILM, 10**8).pixels, bundled(name).weights
    network = load_screen(path) if name == "screen" else load_network(LAYOUTS[name], path)
    inputs = network_input(pixels, 128 if name == "screen" else 320)
    if name == "mediastinum":
        window = np.array([0.25, 0, 0.5, 0.8]) * len(pixels)
        inputs = close_up_input(pixels, window.astype(int), 224, 320)
    with torch.no_grad():
        return inputs, network.eval()(torch.from_numpy(inputs)[None])[0].numpy()


@pytest.mark.parametrize("name", ["chest", "mediastinum", "screen"])
@pytest.mark.parametrize(("in_int8", "least", "most"), [(False, 0, 1e-4), (True, 1e-4, 0.05)])
def test_each_network_gives_what_pytorch_does(name, in_int8, least, most):
    inputs, expected = input_and_torchs_output(name)
    found = GraphRunner(bundled(name), in_int8)(inputs)
    assert found.shape == expected.shape
    assert least <= np.linalg.norm(found - expected) / np.linalg.norm(expected) < most


@pytest.mark.parametrize(("height", "width"), [(13, 18), (7, 10)])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (1, 1), (1, 2)])
def test_maps_that_fill_no_whole_tile_are_padded_with_zeros(height, width, size, stride):
    rng, graph = np.random.default_rng(0), Graph((height, width, 3))
    image = rng.standard_normal((1, height, width, 3), np.float32)
    features = tiles.from_cells(graph, graph.reshape(INPUT, -1, 3), tiles.Tiling(height, width), 3)
    expected = torch.from_numpy(image).permute(0, 3, 1, 2)
    # The second layer would show it, if the first had written its bias into the padding.
    for side, step in ((size, stride), (3, 1)):
        kernel, bias = (rng.standard_normal(s, np.float32) for s in ((3, 3, side, side), 3))
        features = tiles.convolve(graph, features, Convolution(kernel, bias, step))
        expected = functional.conv2d(expected, *map(torch.tensor, (kernel, bias)), step, side // 2)
    session = open_session(graph.serialised(tiles.to_cells(graph, features)))
    (found,) = session.run(None, {INPUT: image})
    np.testing.assert_allclose(found, expected[0].flatten(1).T, atol=2e-3)


def test_no_two_neighbouring_weights_can_overflow_sixteen_bits():
    kernel = np.random.default_rng(0).uniform(-0.2, 1, (64, 32, 3, 3)).astype(np.float32)
    integers, scales = rounded(kernel)
    pairs = integers[:, ::2].astype(int) + integers[:, 1::2]
    assert 120 * 255 < 255 * np.abs(pairs).max() < 2**15
    errors = integers - kernel / scales[:, None, None, None]
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() < 0.501


def test_replaced_weights_are_loaded_anew_and_broken_ones_are_named(tmp_path):
    network = OwnNetwork("screen", tmp_path / "screen.safetensors")
    inputs, expected = input_and_torchs_output("screen")
    stored = load_file(bundled("screen").weights)
    for shift in (0, 5):
        save_file(stored | {"head.2.bias": stored["head.2.bias"] + shift}, network.weights)
        np.testing.assert_allclose(GraphRunner(network, False)(inputs), expected + shift, atol=1e-3)
    network.weights.write_bytes(b"not weights")
    for broken in (network, OwnNetwork("chest", bundled("mediastinum").weights)):
        with pytest.raises(CxrforgeError, match=r"safetensors does not load .* `cxrforge train`"):
            GraphRunner(broken, in_int8=True)


WITHOUT_TORCH = """
import os, sys
sys.modules["torch"] = None
import cxrforge
print(len(cxrforge.measure(sys.argv[1]).findings), os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_a_film_is_measured_without_pytorch_and_without_telemetry(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, FILM], text=True)
    assert said.split() == ["12", "1"]
