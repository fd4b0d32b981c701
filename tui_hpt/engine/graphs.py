"""Replay a step as a CUDA graph: one launch, where small nets would spend their time on dozens."""

from collections.abc import Callable

import torch


def supported(device: torch.device) -> bool:
    return device.type == "cuda"


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """Take a step, and return a call that takes another with the same kernels on the same memory."""
    graph, aside = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # The real step comes first and on the capturing stream, since libraries cannot set themselves up in a capture.
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        step()
    torch.cuda.current_stream().wait_stream(aside)
    with torch.cuda.graph(graph, stream=aside, capture_error_mode="thread_local"):
        step()
    return graph.replay
