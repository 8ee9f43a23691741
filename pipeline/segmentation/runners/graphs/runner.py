"""One film at a time on each calling thread, with one copy of the weights for all of them."""

from functools import lru_cache
from typing import Any

import onnxruntime
from safetensors import SafetensorError

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.arrays import Array
from pipeline.segmentation.marks import LAYOUTS
from pipeline.segmentation.protocol import SCREEN, OwnNetwork
from pipeline.segmentation.runners.graphs.graph import INPUT
from pipeline.segmentation.runners.graphs.networks import landmark_graph, screen_graph
from pipeline.segmentation.runners.graphs.weights import Weights

ERRORS_ONLY = 3


class GraphRunner:
    def __init__(self, network: OwnNetwork, in_int8: bool) -> None:
        self.arithmetic = "int8" if in_int8 else "float32"
        self._session = _session(network, file_digest(network.weights), in_int8)

    def __call__(self, inputs: Array) -> Array:
        outputs: Array = self._session.run(None, {INPUT: inputs[None]})[0]
        return outputs


@lru_cache(maxsize=6)
def _session(network: OwnNetwork, checksum: str, in_int8: bool) -> Any:
    """Kept for the process's next build, unless the file changes."""
    try:
        weights = Weights(network.weights)
        if network.name == SCREEN:
            graph = screen_graph(weights, in_int8)
        else:
            graph = landmark_graph(weights, LAYOUTS[network.name], in_int8)
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise CxrforgeError(
            f"{network.weights} does not load ({type(error).__name__}: {error}). "
            "Make it again with `cxrforge train`."
        ) from None
    return open_session(graph)


def open_session(graph: bytes) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Films run side by side, and one thread for each keeps the sums in one order.
    options.intra_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
