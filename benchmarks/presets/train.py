"""An ordinary training script, which learns to imitate a fixed random net."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--decay", type=float, default=0)
parser.add_argument("--dropout", type=float, default=0)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--epochs", type=int, default=50)
args = parser.parse_args()

torch.manual_seed(0)
x = torch.randn(6000, 20)
with torch.no_grad():
    y = nn.Sequential(nn.Linear(20, 32), nn.Tanh(), nn.Linear(32, 5))(3 * x).argmax(1)
model = nn.Sequential(nn.Linear(20, args.width), nn.ReLU(), nn.Dropout(args.dropout), nn.Linear(args.width, 5))
optimizer = torch.optim.AdamW(model.parameters(), args.lr, weight_decay=args.decay)
for epoch in range(1, args.epochs + 1):
    model.train()
    for rows in torch.randperm(4096).split(64):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    with torch.no_grad():
        print(f"epoch {epoch} val_loss {nn.functional.cross_entropy(model.eval()(x[4096:]), y[4096:]):.6f}")
