"""The one helper of wandb's that scripts call."""

import os


def generate_id(length: int = 8) -> str:
    """It leaves the script's seeded random streams alone."""
    return os.urandom(length).hex()[:length]
