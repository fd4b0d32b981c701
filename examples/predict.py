"""Use an exported model with nothing but torch: python predict.py MODEL.pt TABLE.csv [net.py:build]

The table is separated by commas, and its numbers have decimal points.
"""

import csv
import inspect
import re
import runpy
import sys
import unicodedata
import warnings
from itertools import pairwise

import torch
from torch import nn

MISSING = {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"}
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "..", "nil", "missing", "n.a.", "inf", "-inf"}


def spelling(label):
    label = unicodedata.normalize("NFKC", " ".join(label.split()))
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def number(cell):
    """Such as 3.5, $1,200 or 5%. Any other form raises an error."""
    bare = re.sub(r"[$€£¥%]|,(?=\d{3}\b)", "", cell)
    return float(bare) / (100 if "%" in cell else 1)


def inputs(row, columns):
    row = {" ".join(name.split()): cell.strip() for name, cell in row.items()}
    for column in columns:
        cell = row[column["name"]]
        if "categories" not in column:
            yield column["fill"] if cell.lower() in NO_NUMBER else number(cell)
            continue
        hits = [float(spelling(cell) == spelling(category)) for category in column["categories"]]
        if not any(hits) and cell.lower() not in MISSING:
            warnings.warn(f"{column['name']}: the model does not know {cell!r}", stacklevel=1)
        yield from hits


def load(saved, reference=None):
    if reference:
        file, _, name = reference.rpartition(":")
        build = runpy.run_path(file)[name]
        model = build(*(saved["params"], saved["context"])[: len(inspect.signature(build).parameters)])
    else:
        activation = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}[saved["activation"]]
        layers = [layer for sizes in pairwise(saved["widths"]) for layer in (nn.Linear(*sizes), activation())]
        model = nn.Sequential(*layers[:-1])
    model.load_state_dict(saved["state_dict"])
    return model.eval()


def predict(saved, model, rows):
    how = saved["preprocessing"]
    x = torch.tensor([list(inputs(row, how["columns"])) for row in rows], dtype=torch.float64)
    mean, std = (torch.tensor(how[key], dtype=torch.float64) for key in ("mean", "std"))
    outputs = model(((x - mean) / std).float()).detach().reshape(len(x), -1)
    if saved["classes"]:
        chosen = outputs.argmax(1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).long()
        return [saved["classes"][place] for place in chosen]
    scale, centre = torch.tensor(how.get("target_std", 1.0)), torch.tensor(how.get("target_mean", 0.0))
    return (outputs * scale + centre).squeeze(1).tolist()


if __name__ == "__main__":
    exported = torch.load(sys.argv[1])
    with open(sys.argv[2], newline="", encoding="utf-8-sig") as table:  # noqa: PTH123
        print(*predict(exported, load(exported, *sys.argv[3:]), list(csv.DictReader(table))), sep="\n")
