"""Opens networks in ONNX Runtime, and shares out the cores."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from onnxruntime.datasets import get_example
from threadpoolctl import ThreadpoolController

log = logging.getLogger(__name__)

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_THREAD_POOLS = ThreadpoolController()


def thread_count() -> int:
    """Gives the size of each of perception's thread pools, which `cv2.setNumThreads` bounds."""
    return max(1, min(cv2.getNumThreads(), 8))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's own threads spin after each product, and would take the cores from ours."""
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        yield


@cache
def has_cuda() -> bool:
    """Tests whether a network really runs on a GPU. `onnxruntime-gpu` lists CUDA even where its
    libraries, the driver or the card are missing."""
    if _CUDA not in onnxruntime.get_available_providers():
        return False
    with redirect_stdout(sys.stderr):  # It prints its complaints, which would spoil `--json`.
        onnxruntime.preload_dlls()  # Finds CUDA and cuDNN where pip has put them.
        trial = onnxruntime.InferenceSession(get_example("sigmoid.onnx"), providers=[_CUDA, _CPU])
        trial.run(None, {"x": np.zeros((3, 4, 5), np.float32)})  # A failure drops the provider.
    if not (works := _CUDA in trial.get_providers()):
        log.warning("onnxruntime-gpu cannot use CUDA here, so the networks run on the CPU")
    return works


def open_network(file: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors only: its warnings are for developers.
    # Threads that spin after a run would take the cores from the refiner.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(file, options, [_CUDA, _CPU] if has_cuda() else [_CPU])
