"""What the benchmark runs on. OpenCV asks the processor itself, so it heeds `avx2_only.c`."""

import platform

import cv2

from pipeline.engine.job import worker_count
from pipeline.segmentation.device import cpu_has_bfloat16
from pipeline.segmentation.runners.probe import find_gpus

# Those that decide the networks' speed, as OpenCV names them.
INSTRUCTIONS = ("AVX2", "AVX512F", "AVX512VNNI", "NEON_DOTPROD")
BFLOAT16 = "bfloat16"
FEATURE_NUMBERS = range(256)


def instructions() -> list[str]:
    present = {
        cv2.getHardwareFeatureName(n) for n in FEATURE_NUMBERS if cv2.checkHardwareSupport(n)
    }
    found = [name for name in INSTRUCTIONS if name in present]
    return [*found, BFLOAT16] if "AVX512F" in found and cpu_has_bfloat16() else found


def describe_machine() -> str:
    processor = ", ".join([platform.machine(), *instructions()])
    return f"{worker_count(None)} cores ({processor}), {', '.join(find_gpus().names) or 'no GPU'}"
