from pathlib import Path

import pytest
from console_support import console
from support import ROOT, cli, summary

from tui_hpt.errors import InputError
from tui_hpt.starting import flags, script

SCRIPT = """
import argparse, pathlib
pathlib.Path("ran").touch()
parser = argparse.ArgumentParser()
parser.add_argument("--data", required=True)
parser.add_argument("-l", "--learning-rate", type=float, default=1e-2)
parser.add_argument("--layers", type=int, default=4)
parser.add_argument("--act", choices=["relu", "tanh"], default="relu")
parser.add_argument("--widths", type=int, nargs="+", default=[8])
parser.add_argument("--amp", action="store_true")
args = parser.parse_args()
print(f"train loss 1.0, val_loss {args.learning_rate + args.layers}")
"""


def test_flags_and_scores_are_read_without_running_the_script():
    Path("train.py").write_text(SCRIPT)
    source = flags.read(Path("train.py"))
    assert [(flag.word, flag.default) for flag in source.flags] == [
        ("--data", None),
        ("--learning-rate", 0.01),
        ("--layers", 4),
        ("--act", "relu"),
        ("--widths", [8]),
    ]
    assert source.scores == ["val_loss", "train_loss"] and not Path("ran").exists()
    values = dict(zip(source.flags, ["my data", "", "~", "~", ""], strict=True))
    table = script.table_for(Path("train.py"), values, "max kappa", "9", "1")
    assert table["params"] == {"layers": "choices([2, 4, 8])", "act": "choices(['relu', 'tanh'])"}
    assert table["code"]["command"].endswith("train.py '--data=my data' --layers={layers} --act={act}")
    with pytest.raises(InputError, match="higher or a lower 'kappa'"):
        script.table_for(Path("train.py"), values, "kappa", "9", "1")


def test_hydras_config_is_offered_by_dotted_names():
    [example] = (ROOT / "examples" / "scripts" / "hydra").glob("*.py")
    assert {flag.word: type(flag.default) for flag in flags.read(example).flags}["optimizer.lr"] is float


async def test_from_a_script_to_a_winner():
    Path("train.py").write_text(SCRIPT)
    async with console() as ui:
        await ui.press("s", "enter", "enter")
        await ui.see("The script needs a value for --data")
        await ui.press("down", "4", "down", "down", "x", "enter")
        await ui.see("finished")
        result = summary(ui.page.run)
    assert (result["metric"], result["result"]["trials"]) == ("val_loss", 4)
    assert "--data=x --learning-rate=" in result["best"]["command"]


async def test_from_a_table_with_dates_to_a_run():
    rows = "".join(f"2024-01-{day:02},{'ab'[day % 2]},{day % 2 + day / 100}\n" for day in range(1, 31))
    Path("deep/down").mkdir(parents=True)
    Path("deep/down/sales.csv").write_text(f"day,kind,size\n{rows}")
    async with console() as ui:
        await ui.press("s", "enter", "d", "tab", "tab", "tab")
        assert ui.app.focused.value == "deep/down/sales.csv"
        await ui.press("enter")
        await ui.see("2 different: a, b")
        await ui.press("up", "enter", "t")
        await ui.until(lambda: getattr(ui.page, "view", None) and ui.page.view.started)
        assert {"Split by time (day)", "Numbers: size"} <= {*ui.page.view.started.notes}


def test_check_catches_a_wrong_target():
    Path("t.csv").write_text("size,kind\n1.5,a\n")
    Path("p.toml").write_text('[data]\nsource = "t.csv"\ntarget = "kinds"')
    assert "data.target: t.csv has no column 'kinds'. Did you mean 'kind'" in cli("check", "p.toml", status=2).stderr
