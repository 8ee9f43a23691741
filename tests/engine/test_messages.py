import io
import os
import pickle

import numpy as np
import pytest

from pipeline.engine.workers import messages
from pipeline.engine.workers.messages import Channel, new_shared_file
from pipeline.segmentation.backends.cxas import CxasDrawing


def sent(*message, shared_file=None):
    pipe = io.BytesIO()
    Channel(pipe, pipe, shared_file).send(*message)
    pipe.seek(0)
    return Channel(pipe, pipe, shared_file)


@pytest.mark.parametrize("shared", [True, False])
def test_arrays_arrive_whole_whether_or_not_they_fit_the_shared_memory(monkeypatch, shared):
    monkeypatch.setattr(messages, "SHARED_BYTES", 4096)
    grid = np.arange(600, dtype=np.float32).reshape(20, 30)
    arrays = [grid, grid + 1, grid.T, grid[::2, ::3], grid[:0], grid[:2] > 5]
    channel = sent(arrays, {"a": np.float64(1)}, shared_file=new_shared_file() if shared else None)
    received, row = channel.from_worker()
    assert [array.tolist() for array in received] == [array.tolist() for array in arrays]
    assert row == {"a": 1}


def test_only_a_build_may_send_a_drawing_and_neither_may_send_code():
    assert sent(CxasDrawing(64)).from_build() == (CxasDrawing(64),)
    for receive in (sent(CxasDrawing(64)).from_worker, sent(os.getcwd).from_build):
        with pytest.raises(pickle.UnpicklingError, match="not allowed"):
            receive()
