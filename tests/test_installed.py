"""What a new user does first. `.ci/wheel` runs these on fresh installs too, through HPT_TUI_TEST_PROGRAM."""

import os
import resource
import subprocess
from pathlib import Path

import pytest
from pty_support import Terminal
from support import PROGRAM, ROOT, cli, strict_json, until


@pytest.fixture(autouse=True)
def odd_folder(monkeypatch):
    (folder := Path("mes données d'été").absolute()).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HPT_TUI_HOME", str(folder / "où ça"))


@pytest.mark.slow
def test_digits_pbt_from_the_shell():
    summary = strict_json(cli("run", "digits-pbt", "--set", "train.steps=1200", "--json").stdout)
    assert summary["best"]["valid"]["accuracy"] > 0.9 and summary["result"]["replacements"] > 0
    Path("été.csv").write_text((ROOT / "examples" / "houses" / "houses.csv").read_text())
    table = "--set", "data.source=été.csv", "--set", "data.target=price_thousands", "--set", "train.steps=100"
    assert "regression" in cli("run", "digits-pbt", *table).stdout
    assert "lr" in cli("importance", summary["id"]).stdout
    assert cli("--version").stdout.startswith("hpt-tui 0.")


@pytest.mark.slow
def test_tune_on_a_script_and_from_python():
    python = str(Path(PROGRAM).with_name("python"))
    Path("train.py").write_text("import sys; print('val_loss', sys.argv[1].partition('=')[2])")
    tuned = cli("tune", "--metric=val_loss", "--trials=3", "--json", "--", python, "train.py", "--x~uniform(0, 1)")
    best = strict_json(tuned.stdout)["best"]
    assert best["valid"]["val_loss"] == best["params"]["x"]
    example = """import tui_hpt
run = tui_hpt.tune(lambda params: params["lr"], {"lr": "loguniform(1e-5, 1)"}, trials=5, direction="min")
print(run.best.params["lr"] == run.trials()["lr"].min(), len(tui_hpt.load("latest").history()))"""
    assert subprocess.check_output([python, "-c", example], text=True) == "True 5\n"


@pytest.mark.slow
def test_digits_pbt_in_the_console():
    with Terminal() as terminal:
        terminal.see("digits-pbt")
        terminal.type("r")
        terminal.see("Replacements (0)")
        until(lambda: "Replacements (0)" not in terminal.text())
        terminal.type("s")
        terminal.see("Press r to resume")
        terminal.type("4")
        terminal.see("Memory")
        terminal.type("q")
        assert terminal.exit_status() == 0


def test_the_shell_completes_commands_and_presets():
    def offered(line):
        asking = {"_HPT_TUI_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return cli(env=os.environ | asking).stdout.split()

    assert offered("hpt-tui res") == ["resume"]
    assert offered("hpt-tui run iris") == ["iris-halving"]
    assert offered("hpt-tui show la") == ["latest"]


PAST_A_LIMIT = {
    "1,000,000 characters": "#" * 2_000_000,
    "20 deep": "params.x = " + "[" * 5000 + "]" * 5000,
    "100000": '[method]\nname = "random"\npopulation = 10_000_000_000',
    "100,000 trainings": '[method]\nname = "compare"\n[params]\n'
    + "".join(f'{name} = "choices({list(range(1, 1000))})"\n' for name in ("lr", "eps", "weight_decay")),
    "over the limit of 100,000": '[method]\nname = "hyperband"\nrung = 1\n[train]\nsteps = 1_000_000_000_000',
    "1,024": 'params.hidden = "uniform(1, 9, discrete=True, shape=(100000, 100000))"',
    "65536": "params.hidden = [10_000_000_000]",
    "at most 500": "[params]\n" + "".join(f"x{number} = 1\n" for number in range(501)),
    "needs about": f"params.hidden = {[65536] * 256}",
    "columns, over the limit of 10,000": 'data.target = "c0"',
}


@pytest.mark.parametrize("words", PAST_A_LIMIT)
@pytest.mark.slow
def test_past_a_limit_the_refusal_takes_little_memory(words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)

    Path("wide.csv").write_text(",".join(f"c{n}" for n in range(10_001)) + f"\n{'1,' * 10_000}1" * 3)
    source = "wide.csv" if "columns" in words else "iris"
    Path("big.toml").write_text(f'data.source = "{source}"\n{PAST_A_LIMIT[words]}')
    assert words in cli("run", "big.toml", status=2, preexec_fn=cap).stderr


@pytest.mark.slow
def test_a_table_from_training_to_predictions():
    Path("t.csv").write_text("size,kind\n" + "".join(f"{at % 2 + at / 100},{'ab'[at % 2]}\n" for at in range(40)))
    Path("p.toml").write_text('params.lr = 0.05\ntrain.steps = 100\n[data]\nsource = "t.csv"\ntarget = "kind"')
    cli("run", "p.toml")
    rows = [line.split(",") for line in cli("predict", "latest", "t.csv").stdout.splitlines()[1:]]
    assert [row[2] for row in rows] == [row[1] for row in rows]
