"""What passes through the pipes between a build and its workers."""

import pickle
from typing import IO, Any

READY, ASK, DONE, BAD_IMAGE = "ready", "ask", "done", "bad image"
ARRAY_PARTS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}
BACKENDS = "pipeline.segmentation.backends."


class _PlainData(pickle.Unpickler):
    """Numbers, text, containers and arrays. A worker has run decoders on unknown files."""

    def find_class(self, module: str, name: str) -> Any:
        if not self.allows(module, name):
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a message")
        return super().find_class(module, name)

    def allows(self, module: str, name: str) -> bool:
        return (module, name) in ARRAY_PARTS


class _Request(_PlainData):
    """Also a backend's way of drawing one film."""

    def allows(self, module: str, name: str) -> bool:
        is_drawing = (
            module.startswith(BACKENDS) and name.isidentifier() and name.endswith("Drawing")
        )
        return is_drawing or super().allows(module, name)


def send(pipe: IO[bytes], *message: object) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def from_worker(pipe: IO[bytes]) -> tuple[Any, ...]:
    return tuple(_PlainData(pipe).load())


def from_build(pipe: IO[bytes]) -> tuple[Any, ...]:
    return tuple(_Request(pipe).load())
