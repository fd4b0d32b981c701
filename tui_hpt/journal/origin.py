"""Whether a branch trains on the same data and code as its parent did."""

from collections.abc import Mapping

from tui_hpt.journal.events import Origin, Started


def differing(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names that both sets of fingerprints have, with different hashes."""
    return [name for name in before if name in now and before[name] != now[name]]


def changed_since(origin: Origin, started: Started | None) -> list[str]:
    """What the branch has found changed. Some data can be hashed only once a run has started."""
    return differing(origin.fingerprints, started.fingerprints) if started else []
