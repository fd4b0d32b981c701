"""Which build of torch suits this machine's NVIDIA driver and cards.

`make run` asks before anything is installed, so this module needs the standard library alone.
"""

import subprocess
from typing import NamedTuple


class Build(NamedTuple):
    cuda: str
    oldest_driver: int
    capabilities: tuple[float, float]
    """The lowest and the highest compute capability that it has kernels for."""

    @property
    def url(self) -> str:
        return f"https://download.pytorch.org/whl/cu{self.cuda.replace('.', '')}"


ON_PYPI, LEGACY = Build("13.0", 580, (7.5, 99)), Build("12.6", 525, (5.0, 9.0))
"""torch 2.14 is the last with the legacy build, and pip finds no later one at its index."""


class Card(NamedTuple):
    name: str
    driver: int
    capability: float


def cards() -> list[Card]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True).stdout.splitlines()
        rows = (line.rsplit(",", 2) for line in lines)
        return [Card(name, int(driver.partition(".")[0]), float(capability)) for name, driver, capability in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def build_for(card: Card) -> Build | None:
    for build in (ON_PYPI, LEGACY):
        lowest, highest = build.capabilities
        if card.driver >= build.oldest_driver and lowest <= card.capability <= highest:
            return build
    return None


def advice(installed_cuda: str | None) -> str | None:
    """What to install, unless there is no card or the torch that was built for `installed_cuda` should suit it."""
    if not (found := cards()):
        return None
    card = max(found, key=lambda one: one.capability)
    if build := build_for(card):
        if installed_cuda and installed_cuda.partition(".")[0] == build.cuda.partition(".")[0]:
            return None
        command = f"pip install --force-reinstall torch --index-url {build.url}"
        return f"The {card.name} with driver {card.driver} needs the build for CUDA {build.cuda}: {command}"
    if newer := build_for(card._replace(driver=ON_PYPI.oldest_driver)):
        return f"The {card.name} needs driver {newer.oldest_driver} or later, and has {card.driver}"
    return f"The {card.name} is too old for any torch that this program can use"


def pip_options() -> list[str]:
    """With these, pip takes the build that suits the newest card."""
    found = cards()
    is_legacy = found and build_for(max(found, key=lambda one: one.capability)) is LEGACY
    return ["--extra-index-url", LEGACY.url] if is_legacy else []


if __name__ == "__main__":
    print(*pip_options())
