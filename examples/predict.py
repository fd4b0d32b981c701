"""Use an exported MLP on a clean CSV file, with nothing but torch: python predict.py MODEL.pt TABLE.csv"""

import csv
import sys
from itertools import pairwise

import torch
from torch import nn


def inputs(row, columns):
    for column in columns:
        cell = row[column["name"]].strip()
        if "categories" in column:
            yield from (float(cell == category) for category in column["categories"])
        else:
            yield column["fill"] if cell in ("", "NA", "?") else float(cell)


def predict(saved, rows):
    activation = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}[saved["activation"]]
    layers = [layer for sizes in pairwise(saved["widths"]) for layer in (nn.Linear(*sizes), activation())]
    model = nn.Sequential(*layers[:-1])
    model.load_state_dict(saved["state_dict"])

    how = saved["preprocessing"]
    x = torch.tensor([list(inputs(row, how["columns"])) for row in rows], dtype=torch.float64)
    mean, std = (torch.tensor(how[key], dtype=torch.float64) for key in ("mean", "std"))
    outputs = model(((x - mean) / std).float()).detach()
    if saved["classes"]:
        return [saved["classes"][number] for number in outputs.argmax(1)]
    return (outputs * torch.tensor(how["target_std"]) + torch.tensor(how["target_mean"])).squeeze(1).tolist()


if __name__ == "__main__":
    with open(sys.argv[2], newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        print(*predict(torch.load(sys.argv[1]), list(csv.DictReader(file))), sep="\n")
