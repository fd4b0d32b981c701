"""Presets on the user's code in `fixtures/own.py`."""

from pathlib import Path

from support import table

from tui_hpt.config import loading


def model_table(method):
    return table(method) | {"code": {"model": f"{Path.cwd()}/own.py:normed"}}


def trainer_table(method):
    made = table(method) | {"data": {"own": 7}, "code": {"trainer": f"{Path.cwd()}/own.py:Trainer", "mutable": "lr"}}
    made["train"] |= {"metric": "distance", "direction": "min"}
    made["params"] = made["params"] | ({} if "lr" in made["params"] or method == "lr-find" else {"lr": 0.1})
    return made


def with_model(method, *assignments):
    return loading.build(model_table(method), "test", assignments)


def with_trainer(method, *assignments):
    return loading.build(trainer_table(method), "test", assignments)
