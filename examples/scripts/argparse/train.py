"""A small network on scikit-learn's digits, in plain torch."""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--hidden", type=int, nargs="+", default=[64], help="the width of each hidden layer")
parser.add_argument("--nesterov", action="store_true")
parser.add_argument("--epochs", type=int, default=8)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
images, labels = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
train, valid = torch.arange(1400), torch.arange(1400, len(labels))

torch.manual_seed(args.seed)
model, width = nn.Sequential(), images.shape[1]
for hidden in args.hidden:
    model.extend([nn.Linear(width, hidden), nn.ReLU()])
    width = hidden
model.append(nn.Linear(width, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9, nesterov=args.nesterov)

for epoch in range(1, args.epochs + 1):
    for batch in train[torch.randperm(len(train))].split(args.batch_size):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
    with torch.no_grad():
        logits = model(images[valid])
    loss = nn.functional.cross_entropy(logits, labels[valid])
    accuracy = (logits.argmax(1) == labels[valid]).float().mean()
    print(f"Epoch {epoch}/{args.epochs} | Val loss: {loss:.5f}, accuracy: {accuracy:.4f}")
