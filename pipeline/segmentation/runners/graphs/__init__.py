"""Our own networks on a CPU, in ONNX Runtime and without PyTorch.

Their graphs are made from the safetensors when they are loaded, so no exported copy can go stale.
"""

import os

# ONNX Runtime reports to Microsoft, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
