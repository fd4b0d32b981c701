"""The callbacks that wandb has for other libraries."""
