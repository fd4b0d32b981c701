"""A small network on scikit-learn's digits, configured with Hydra."""

import logging

import hydra
import torch
from sklearn.datasets import load_digits
from torch import nn

log = logging.getLogger(__name__)


@hydra.main(config_path=".", config_name="config", version_base="1.3")
def main(config):
    images, labels = load_digits(return_X_y=True)
    images, labels = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    train, valid = torch.arange(1400), torch.arange(1400, len(labels))

    torch.manual_seed(config.seed)
    model, width = nn.Sequential(), images.shape[1]
    for hidden in config.model.hidden:
        model.extend([nn.Linear(width, hidden), nn.ReLU()])
        width = hidden
    model.append(nn.Linear(width, 10))
    optimizer = hydra.utils.instantiate(config.optimizer, model.parameters())

    for epoch in range(1, config.epochs + 1):
        for batch in train[torch.randperm(len(train))].split(config.batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            if config.clip is not None:
                nn.utils.clip_grad_norm_(model.parameters(), config.clip)
            optimizer.step()
        with torch.no_grad():
            loss = nn.functional.cross_entropy(model(images[valid]), labels[valid])
        log.info("epoch=%d val_loss=%.5f", epoch, loss)


if __name__ == "__main__":
    main()
