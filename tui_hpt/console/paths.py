"""Paths as they are typed."""

import os
from itertools import islice
from pathlib import Path


def typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text.strip().replace("\0", "")))  # noqa: PTH111 (this never raises)


def completed(text: str) -> tuple[str, list[str]]:
    """What Tab makes of the start of a path, and the names that still fit if there are several."""
    folder, slash, start = text.rpartition("/")
    try:
        with os.scandir(typed_path(folder + slash or ".")) as entries:
            fitting = (one for one in entries if one.name.startswith(start) and (start or not one.name.startswith(".")))
            names = sorted(f"{one.name}/" if one.is_dir() else one.name for one in islice(fitting, 5000))
    except OSError:
        return text, []
    shared = os.path.commonprefix(names)  # noqa: RUF071 (these are names, which agree letter by letter)
    return folder + slash + (shared or start), names if len(names) > 1 else []
