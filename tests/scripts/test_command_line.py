"""Values reach a script as it expects them, by the word of argparse, click and the formats' own readers."""

import argparse
import json
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from script_support import with_command

from tui_hpt.config import config_files
from tui_hpt.config.marked import table_for
from tui_hpt.errors import InputError
from tui_hpt.scripts.arguments import Source, read_source
from tui_hpt.scripts.command_line import CommandLine

ARGPARSE = """
parser.add_argument("-s", "--shift-by", type=float)
parser.add_argument("--nesterov", action="store_true")
parser.add_argument("--cache", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("--bias", type=bool, default=True)
parser.add_argument("--sizes", type=float, nargs="+")
parser.add_argument("--tag", action="append")
parser.add_argument("--clip", type=float)
parser.add_argument("--name")
"""
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="(\\$"), min_size=1).filter(
    lambda text: text != "--"
)


def words(arguments, values, source=None, *assignments):
    preset = with_command(f"{sys.executable} -c pass {arguments}", *assignments)
    return CommandLine(preset, source or Source()).words(values, {"seed": 7})[3:]


@given(
    st.fixed_dictionaries(
        {"shift_by": NUMBERS, "sizes": st.lists(NUMBERS, min_size=1), "tag": st.lists(TEXT, min_size=1), "name": TEXT}
        | dict.fromkeys(("nesterov", "cache", "bias"), st.booleans())
        | {"clip": st.none() | NUMBERS}
    )
)
def test_argparse_reads_back_what_was_meant(values):
    exec(ARGPARSE, {"parser": (parser := argparse.ArgumentParser()), "argparse": argparse})
    assert vars(parser.parse_args(words("", values, read_source(ARGPARSE.encode())))) == values


def test_click_does_too():
    source = """
@click.command()
@click.option("--shout/--no-shout", default=True)
@click.option("--fast", is_flag=True)
@click.option("--size", type=int, multiple=True)
def main(**given):
    return given
"""
    exec(source, made := {"click": click})
    given = words("", {"shout": False, "fast": True, "size": [1, 2]}, read_source(source.encode()))
    assert made["main"](given, standalone_mode=False) == {"shout": False, "fast": True, "size": (1, 2)}


def test_a_hydra_script_gets_overrides():
    source = read_source(b"@hydra.main(config_name='c')\ndef main(cfg): pass")
    values = {"optim.lr": 1e-5, "amp": True, "clip": None, "sizes": [1, 2], "act": "relu", "tag": "1,it's", "id": "07"}
    expected = ["optim.lr=1e-05", "amp=true", "clip=null", "sizes=[1,2]", "act=relu", "tag='1,it\\'s'", "id='07'"]
    assert words("", values, source) == expected


def test_placeholders_are_filled_and_an_inactive_value_takes_its_flag_along():
    conditional = "params.momentum=uniform(0, 1)", "when.momentum=lr > 0.1"
    arguments = "--lr {lr} --momentum {momentum} --out=runs/{seed}-{lr} '{{lr}}' '{\"a\": 1}' '$(ls)'"
    expected = ["--lr", "0.01", "--out=runs/7-0.01", "{lr}", '{"a": 1}', "$(ls)"]
    assert words(arguments, {"lr": 0.01}, None, *conditional) == expected
    assert words("", {"lr": 0.01}, None, "code.flags=-o {name} {value}") == ["-o", "lr", "0.01"]


def test_tune_marks_flags_and_overrides():
    table = table_for(["python", "t.py", "--batch-size~choices([8, 16])", "+optim.lr~uniform(0, 1)", "a b", "~/x"])
    assert table["params"] == {"batch_size": "choices([8, 16])", "optim": {"lr": "uniform(0, 1)"}}
    assert table["code"]["command"] == "python t.py --batch-size={batch_size} +optim.lr={optim.lr} 'a b' '~/x'"


@pytest.mark.parametrize(
    ("suffix", "text", "load"),
    [
        (".json", '{"optim": {"lr": 1, "on": "x"}, "sizes": [1], "name": "a"}', json.loads),
        (".toml", 'sizes = [1]\nname = "a"  # why\n[optim]\nlr = 1\non = "x"\n', tomllib.loads),
        (".yaml", 'optim:\n  lr: 1  # why\n  "on": x\nsizes:\n- 1\nname: a\n', yaml.safe_load),
    ],
)
def test_a_config_file_gets_the_values_and_keeps_the_rest(suffix, text, load):
    written = config_files.with_values(text, suffix, {"optim.lr": 1e-5, "sizes": [2, 3], "name": "no"})
    assert load(written) == {"optim": {"lr": 1e-5, "on": "x"}, "sizes": [2, 3], "name": "no"}
    assert ("# why" in written) == ("# why" in text)


@pytest.mark.parametrize(
    ("command", "more", "reason"),
    [
        ("no-such-program", [], "command not found"),
        ("python absent.py", [], "absent.py: no such file"),
        ("python -c pass {rate}", [], "{rate} is not under"),
        ("python -c pass | tee log", [], "not given to a shell"),
        ("X=1 python -c pass", [], "env X=1"),
        ("python -c pass {until}", [], "needs {workdir}"),
        ("python -c pass", ["method.name=pbt"], "can only be stopped"),
        ("python -c pass", ["train.metric=quality"], "train.direction"),
        ("python -c pass {config}", ["code.config=c.json"], "has no 'lr'"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_anything_runs(command, more, reason):
    Path("c.json").write_text('{"rate": 1}')
    with pytest.raises(InputError) as refusal:
        with_command(command.replace("python", sys.executable), *more)
    assert reason in str(refusal.value)
