"""MNIST and its kin: IDX files from a folder, or downloaded once."""

import gzip
import hashlib
import http.client
import math
import struct
import urllib.request
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError
from tui_hpt.files import home, make_folder, write_atomically
from tui_hpt.text import size

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
MIRRORS = {
    "mnist": "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "fashion-mnist": "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
}
# Of the unzipped contents, since copies in circulation were zipped in different ways.
MD5 = {
    "mnist": (
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ),
    "fashion-mnist": (
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
}
_TORCHVISION = {"mnist": "MNIST/raw", "fashion-mnist": "FashionMNIST/raw", "idx": "raw"}
_BROKEN_ZIP = (EOFError, gzip.BadGzipFile, zlib.error)
_MAX_DOWNLOAD = 100_000_000


def read(source: str, path: str | None, report: Callable[[str], None]) -> list[NDArray[np.uint8]]:
    """Training images and labels, then test images and labels."""
    folder = Path(path) if path else home() / "data" / source
    arrays = []
    for name in FILES:
        file = _locate(folder, source, name)
        if not file and path:
            raise InputError(f"data.path: {folder} has no {name}. It should hold {', '.join(FILES)}, zipped or not")
        file = file or _download(source, name, folder, report)
        try:
            content = file.read_bytes()
            content = gzip.decompress(content) if file.suffix == ".gz" else content
        except _BROKEN_ZIP:
            raise InputError(f"{file} is damaged: it cannot be unzipped. Delete or replace it") from None
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from None
        if source in MD5 and not _is_published(source, name, content):
            raise InputError(
                f"{file} is not {source}'s: its checksum differs. Delete or replace it, "
                'or set data.source = "idx" for IDX files of another data set'
            )
        arrays.append(_parse(content, file))
    images, labels, test_images, test_labels = arrays
    shapes_fit = images.shape[1:] == test_images.shape[1:] and labels.ndim == test_labels.ndim == 1
    if not shapes_fit or len(images) != len(labels) or len(test_images) != len(test_labels):
        raise InputError(f"data.path: the images and labels in {folder} do not match in number or shape")
    return arrays


def _locate(folder: Path, source: str, name: str) -> Path | None:
    for place in (folder / _TORCHVISION[source], folder / "raw", folder):
        for spelling in (name, name.replace("-idx", ".idx")):
            for file in (place / spelling, place / f"{spelling}.gz"):
                if file.is_file():
                    return file
    return None


def _is_published(source: str, name: str, content: bytes) -> bool:
    return hashlib.md5(content, usedforsecurity=False).hexdigest() == MD5[source][FILES.index(name)]


def _parse(content: bytes, file: Path) -> NDArray[np.uint8]:
    dimensions = content[3] if len(content) > 3 and content[:3] == b"\0\0\x08" else 0
    start = 4 + 4 * dimensions
    if dimensions and len(content) > start:
        shape = struct.unpack(f">{dimensions}I", content[4:start])
        if math.prod(shape) == len(content) - start:
            return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
    raise InputError(f"{file} is not a whole IDX file of bytes")


def _download(source: str, name: str, folder: Path, report: Callable[[str], None]) -> Path:
    url, file = f"{MIRRORS[source]}{name}.gz", folder / f"{name}.gz"
    zipped = bytearray()
    report(f"downloading {file.name}")
    try:
        with urllib.request.urlopen(url, timeout=20) as response:
            total = f" of {size(response.length)}" if response.length else ""
            while len(zipped) < _MAX_DOWNLOAD and (chunk := response.read(1 << 18)):
                zipped += chunk
                report(f"downloading {file.name}: {size(len(zipped))}{total}")
        if not _is_published(source, name, gzip.decompress(zipped)):
            raise OSError("its checksum is wrong")
    except (OSError, http.client.HTTPException, *_BROKEN_ZIP) as error:
        raise InputError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}.\n"
            f"Put {', '.join(f'{name}.gz' for name in FILES)} in {folder}, or name their folder in data.path"
        ) from None
    make_folder(folder)
    write_atomically(file, bytes(zipped))
    return file
