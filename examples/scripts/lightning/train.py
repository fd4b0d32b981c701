"""A small network on scikit-learn's digits, in Lightning. It goes on from the last checkpoint in its folder."""

import argparse
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self, lr, dropout):
        super().__init__()
        self.lr = lr
        self.net = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Dropout(dropout), nn.Linear(64, 10))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.lr)

    def on_train_start(self):
        # A checkpoint brings back the rate that it was saved with.
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.lr

    def training_step(self, batch):
        images, labels = batch
        loss = nn.functional.cross_entropy(self.net(images), labels)
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch):
        images, labels = batch
        logits = self.net(images)
        self.log("val_loss", nn.functional.cross_entropy(logits, labels), prog_bar=True)
        self.log("val_accuracy", (logits.argmax(1) == labels).float().mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="out")
    args = parser.parse_args()

    lightning.seed_everything(args.seed)
    images, labels = load_digits(return_X_y=True)
    digits = TensorDataset(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels))
    trainer = lightning.Trainer(
        max_epochs=args.epochs,
        devices=1,
        logger=CSVLogger(args.out),
        callbacks=[ModelCheckpoint(args.out, filename="last", enable_version_counter=False)],
    )
    checkpoint = args.out / "last.ckpt"
    trainer.fit(
        Classifier(args.lr, args.dropout),
        DataLoader(Subset(digits, range(1400)), batch_size=64, shuffle=True),
        DataLoader(Subset(digits, range(1400, len(digits))), batch_size=200),
        ckpt_path=checkpoint if checkpoint.exists() else None,
    )


if __name__ == "__main__":
    main()
