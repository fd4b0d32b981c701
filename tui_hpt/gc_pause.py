"""Large imports and long journals make many objects and no garbage, and the collector would keep searching them."""

import contextlib
import gc
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    before, collecting = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > before + 100:
            gc.freeze()  # Modules last, and a later search through them would stall the console's keys.
        if collecting:
            gc.enable()
