"""Results of the user's code that repeat on a GPU, as far as torch can make them, and a note where it cannot."""

import re
import warnings
from typing import Any

import torch

_WARNING = r"(.+?) (?:does not have a deterministic implementation|defaults to a non-deterministic algorithm)"


class Determinism:
    """Make it before the user's code is imported, whose own settings then stand."""

    def __init__(self) -> None:
        # An error in place of the warning could be caught by a loop that skips a minibatch when memory runs out.
        torch.set_deterministic_debug_mode("warn")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        self._culprits: list[str] = []
        self._has_told = False

    def listen(self) -> None:
        """Call once the user's code has been imported, since much of it turns all warnings off."""
        warnings.filterwarnings("once", _WARNING)
        show = warnings.showwarning

        def note_and_show(message: Warning | str, *where: Any, **more: Any) -> None:
            if found := re.match(_WARNING, str(message)):
                self._culprits.append(f"torch's {found[1]} is not deterministic")
            show(message, *where, **more)

        warnings.showwarning = note_and_show

    def take_notes(self) -> list[str]:
        benchmarks = ["your code has turned on cudnn.benchmark"] if torch.backends.cudnn.benchmark else []
        if self._has_told or not (reasons := self._culprits + benchmarks):
            return []
        self._has_told = True
        return [f"Results repeat only up to rounding, which training can magnify, since {' and '.join(reasons)}"]
