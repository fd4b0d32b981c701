"""Replay a step as a CUDA graph: one launch, where small nets would spend their time on dozens.

Destroying a graph frees cuBLAS's workspace for its stream, though other graphs may still use that (pytorch#193402). So
graphs outlive their blocks, and go all at once. They share one pool of memory, so one that is out of use takes little.
"""

import functools
import warnings
from collections.abc import Callable

import torch

from tui_hpt.errors import NO_GRAPH

EAGER_STEPS = 3
"""A block that takes no more steps than this is not worth a capture."""
MOST_GRAPHS = 1024

_graphs: dict[object, torch.cuda.CUDAGraph] = {}


class Replay:
    """Takes one step again and again. The step must read only tensors that stay in place, and leave none behind."""

    def __init__(self) -> None:
        self._branches: object = None
        self._key, self._steps = object(), 0

    def __call__(self, step: Callable[[], None], branches: object) -> None:
        """`branches` stands for all else that decides what the step does. When that changes, so does the graph."""
        if branches != self._branches:
            self._branches, self._key, self._steps = branches, object(), 0
        self._steps += 1
        if graph := _graphs.get(self._key):
            graph.replay()
        elif self._steps <= EAGER_STEPS:
            step()
        else:
            if len(_graphs) >= MOST_GRAPHS:
                _graphs.clear()
            _graphs[self._key] = capture(step)


def supported(device: torch.device) -> bool:
    return device.type == "cuda"


def needs_the_host(call: Callable[[], object]) -> bool:
    """Make the call, and say whether it reads back, uploads or draws on the CPU. A replay would do none of that."""
    stream_before, mode_before = torch.get_rng_state(), torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # That the mode is a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(mode_before)
    return not torch.equal(stream_before, torch.get_rng_state())


def capture(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """Take a step, and return a graph that takes another with the same kernels on the same memory."""
    graph, aside = torch.cuda.CUDAGraph(), _stream(torch.cuda.current_device())
    pool = next(iter(_graphs.values())).pool() if _graphs else None
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        step()  # On the capturing stream, since libraries cannot set themselves up in a capture.
        try:
            with torch.inference_mode(False):  # It makes tensors that a later replay outside that mode writes to.
                graph.capture_begin(pool, capture_error_mode="thread_local")
            step()
            graph.capture_end()
        except RuntimeError as error:
            raise RuntimeError(f"{NO_GRAPH}: {error}") from error
    torch.cuda.current_stream().wait_stream(aside)
    return graph


@functools.cache
def _stream(card: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(card)
