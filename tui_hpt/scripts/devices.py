"""Which GPUs a script sees."""

import os
from collections.abc import Collection

from tui_hpt import cards
from tui_hpt.config.preset import Preset
from tui_hpt.engine.messages import Seat
from tui_hpt.errors import InputError
from tui_hpt.text import counted


def survey(allowed: Collection[int]) -> list[cards.Choice]:
    """The cards to use, the best first. They are numbered as in CUDA_VISIBLE_DEVICES or, without it, by nvidia-smi."""
    found = cards.gpus() if cards.may_be_present() else []
    uuids = {gpu.index: gpu.uuid for gpu in found}
    if found and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")):
        uuids = {number: name.strip().removeprefix("GPU-") for number, name in enumerate(visible.split(","))}
    if absent := [card for card in allowed if card not in uuids]:
        raise InputError(f"There is no cuda:{absent[0]}, since this machine shows {counted(len(uuids), 'GPU')}")
    is_told = bool(allowed) or "CUDA_VISIBLE_DEVICES" in os.environ
    return cards.choices({card: uuids[card] for card in allowed or uuids}, told=is_told) if uuids else []


def take(preset: Preset, seat: Seat, *, was_told: bool) -> str:
    """Set this process's variables so that its scripts see the seat's cards. Returns `cuda` or `cpu`.

    A lone worker sees all the cards that may be used, as the script would if it ran alone, and the best one first.
    `was_told` says that CUDA_VISIBLE_DEVICES came from the user or a scheduler.
    """
    if seat.cards is None and seat.device != "cpu" and not preset.compute.address:
        named = [int(seat.device.partition(":")[2])] if ":" in seat.device else preset.compute.devices
        chosen = survey(named)[: int(preset.compute.gpus_per_worker or 0) or None]
        if not chosen and seat.device.startswith("cuda"):
            raise InputError(f"device: '{seat.device}' was asked for, but this machine shows no NVIDIA GPU")
        if not chosen:
            return "cpu"
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(cards.visible_name(card.number) for card in chosen)
    if seat.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return "cpu"
    if not was_told:
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # nvidia-smi's order.
    return "cuda"
