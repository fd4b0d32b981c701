"""Sweep files are read as presets, and nothing is run."""

import json
import re
import time
from pathlib import Path
from random import Random

import pytest

from tui_hpt.config import library, loading, readiness
from tui_hpt.errors import InputError
from tui_hpt.scripts import for_wandb
from tui_hpt.scripts.arguments import Source
from tui_hpt.scripts.command_line import CommandLine

USUAL = {"program": "train.py", "method": "random", "metric": "{name: loss}", "parameters": "{x: {min: 0, max: 1.0}}"}


def sweep(more="", path="sweep.yaml", **keys):
    lines = [f"{key}: {value}\n" for key, value in (USUAL | keys).items() if value is not None]
    Path(path).write_text(more + "".join(lines), "utf-8")
    return loading.load(Path(path))


def given(preset):
    """What a member finds in `wandb.config`."""
    return json.loads(for_wandb.own_environment(preset, preset.space.draw(Random(0)), Path())["HPT_TUI_PARAMS"])


def words(preset):
    params = preset.space.draw(Random(0))
    filled = CommandLine(preset, Source()).words(params, {})
    return for_wandb.with_macros_filled(filled, preset, params, Path("args.json"))


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("args", ["--lr=1e-05", "--fast=True", "--slow=False", "--a.b=None", "--net={'sizes': [1, 2]}"]),
        ("args_no_boolean_flags", ["--lr=1e-05", "--fast", "--a.b=None", "--net={'sizes': [1, 2]}"]),
        ("args_no_equals", ["--lr", "1e-05", "--fast", "True", "--slow", "False", "--a.b", "None", "--net"]),
        ("args_no_hyphens", ["lr=1e-05", "fast=True"]),
        ("args_append_hydra", ["+lr=1e-05", "+fast=True"]),
        ("args_override_hydra", ["++lr=1e-05", "++fast=True"]),
        ("args_json", ['{"lr": 1e-05, "fast": true, "slow": false, "a.b": null, "net": {"sizes": [1, 2]}}']),
    ],
)
def test_macros_give_the_words_that_wandb_gives(macro, expected):
    values = (
        "{lr: {value: 1e-5}, fast: {value: true}, slow: {value: no}, a.b: {value: null},"
        " net: {parameters: {sizes: {value: [1, 2]}}}}"
    )
    preset = sweep(command=f"['${{program}}', '${{{macro}}}']", parameters=values)
    assert words(preset)[: 1 + len(expected)] == ["train.py", *expected]


def test_the_rest_of_a_command(monkeypatch):
    monkeypatch.setenv("DATA", "/data/x y")
    assert sweep().code.python == (["python"], "train.py", False, ["${args}"])
    command = "['${env}', A=1, '${program}', '-d=${envvar:DATA}/a', 3, '{x}', '{{seed}}', '${args_json_file}']"
    preset = sweep(command=command)
    assert words(preset) == ["env", "A=1", "train.py", "-d=/data/x y/a", "3", "{x}", "{{seed}}", "args.json"]
    assert json.loads(Path("args.json").read_text()) == given(preset)
    monkeypatch.delenv("DATA")
    with pytest.raises(InputError, match="DATA is not set"):
        readiness.ready(preset, "sweep.yaml")


def test_the_command_runs_in_the_current_folder_unless_the_script_is_only_beside_the_file():
    Path("sweeps").mkdir()
    Path("sweeps/train.py").touch()
    assert sweep(path="sweeps/a.yml").code.folder == str(Path.cwd() / "sweeps")
    Path("train.py").touch()
    assert sweep(path="sweeps/a.yml").code.folder == str(Path.cwd())


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("1e-4", 0.0001), ("1.5E3", 1500), ("1e6", 1_000_000), ("1.0", 1.0), ("'50'", "50"), ("'1e-4'", "1e-4")],
        *[("Resize(224)", "Resize(224)"), ("'uniform(0, 1)'", "uniform(0, 1)"), (r"'\1'", r"\1"), ("é", "é")],
        *[("2024-01-02", "2024-01-02"), ("[1, null, '2']", [1, None, "2"]), ("{}", {}), ("off", False)],
        ("{on: {1: null}, b: 'beta(1, 2)'}", {"on": {"1": None}, "b": "beta(1, 2)"}),
    ],
)
def test_a_value_arrives_as_it_was_written_also_by_way_of_toml(written, value):
    constant, choice = f"{{value: {written}}}", f"{{values: [{written}, other], probabilities: [0.999, 0.001]}}"
    preset = sweep(parameters=f"{{a: {constant}, b: {choice}, c: {{parameters: {{a: {constant}, b: {choice}}}}}}}")
    for one in (preset, loading.from_text(loading.to_toml(preset), Path("saved.toml"))):
        found = given(one)
        assert [repr(table[name]) for table in (found, found["c"]) for name in "ab"] == [repr(value)] * 4


def test_a_byte_order_mark_anchors_and_merges():
    preset = sweep("\ufeff---\r\n", parameters="{a: &rate {min: 1e-4, max: 1}, b: *rate, c: {<<: *rate, max: 2}}")
    assert preset.params == {"a": "uniform(0.0001, 1)", "b": "uniform(0.0001, 1)", "c": "uniform(0.0001, 2)"}


def test_a_grid_has_wandbs_points():
    axes = "{a: {min: 1, max: 2}, b: {distribution: q_uniform, min: 0.1, max: 0.4, q: 0.1}, c: {value: 0}}"
    preset = sweep(method="grid", parameters=axes)
    assert preset.space.grid() == [{"a": a, "b": b, "c": 0} for a in (1, 2) for b in (0.1, 0.2, 0.3)]
    assert preset.method.trials == 6 and sweep(method="grid", parameters=axes, run_cap=4).method.trials == 4


def test_the_method_the_goal_and_the_bands():
    preset = sweep(method="bayes", metric="{name: val/acc, goal: maximize}", run_cap=7, project="p", name="Mine")
    assert (preset.method.sampler, preset.method.trials, preset.method.rungs) == ("auto", 7, [])
    assert preset.maximizes("val/acc") and preset.description == "Mine"
    assert not sweep(metric="{name: accuracy}").maximizes("accuracy")
    assert sweep(early_terminate="{type: hyperband, min_iter: 3}").method.rungs[:4] == [3, 9, 27, 81]
    assert sweep(early_terminate="{type: hyperband, max_iter: 27, s: 2}").method.rungs == [3, 9]
    method = sweep(early_terminate="{type: hyperband, max_iter: 5, s: 9, eta: 2}").method
    assert (method.rungs, method.eta, method.sampler) == ([1, 2], 2, "random")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"job": "a/b:latest"}, "job: belongs to W&B Launch"),
        ({"scheduler": "{engine: ax}"}, "scheduler: cannot be honoured"),
        ({"method": "custom"}, "method: cannot be 'custom'"),
        ({"method": None}, "method: is missing"),
        ({"program": None}, "program: is missing"),
        ({"runcap": 3}, "runcap: unknown key. Did you mean 'run_cap'?"),
        ({"run_cap": 0}, "run_cap: should be above 0"),
        ({"run_cap": "true"}, "run_cap: should be a finite number"),
        ({"metric": "loss"}, "metric: should be a table"),
        ({"metric": "{name: a, goal: maximise}"}, "metric.goal: cannot be 'maximise'. Did you mean 'maximize'?"),
        ({"metric": "{name: a, impute: best}"}, "metric.impute:"),
        ({"metric": "{name: a, impute_while_running: best}"}, "metric.impute_while_running:"),
        ({"early_terminate": "{type: envelope}"}, "early_terminate.type:"),
        ({"early_terminate": "{type: hyperband, min_iter: 1, strict: true}"}, "early_terminate.strict:"),
        ({"early_terminate": "{type: hyperband, max_iter: 9}"}, "early_terminate.s: is missing"),
        ({"early_terminate": "{type: hyperband, max_iter: 2, s: 1}"}, "early_terminate: gives no band"),
        ({"command": "python train.py"}, "command: should be a list"),
        ({"command": "[a, '${arg}']"}, "command: ${arg} is no macro of W&B's. Did you mean '${args}'?"),
        ({"method": "grid"}, "parameters.x: a grid cannot list uniform"),
        ({"method": "grid", "parameters": "{x: {min: 0, max: 1000000}}"}, "run_cap: should be set to 100,000"),
        ({"parameters": "{x: 3}"}, "parameters.x: should be a table"),
        ({"parameters": "{x: {vals: [1]}}"}, "parameters.x.vals: unknown key"),
        ({"parameters": "{x: {parameters: {y: {min: 2, max: 1}}}}"}, "x.parameters.y.max: should be above 2"),
        ({"parameters": "{x: {min: 1, max: 9, q: 2}}"}, "parameters.x.q: unknown key for the distribution int_uniform"),
        ({"parameters": "{x: {distribution: loguniform}}"}, "Did you mean 'log_uniform'?"),
        ({"parameters": "{x: {distribution: log_uniform, min: 32, max: 256}}"}, "Use log_uniform_values"),
        ({"parameters": "{x: {distribution: log_uniform_values, min: 0, max: 1}}"}, "x.min: should be above 0"),
        ({"parameters": "{x: {distribution: q_uniform, min: 0.1, max: 0.3}}"}, "x: with q=1, every draw is rounded"),
        ({"parameters": "{x: {values: [1, 2], probabilities: [0.5, 0.6]}}"}, "x.probabilities: should add up to 1"),
        ({"parameters": "{x: {values: [1, .inf]}}"}, "parameters.x: should be a finite number"),
        ({"name": "!!python/object/apply:os.mkdir [made]"}, "not valid YAML: line 5: could not determine"),
        ({"name": "!!bool perhaps"}, "is not valid YAML"),
        ({"name": "[a"}, "is not valid YAML: line 6"),
        ({"name": "\x00"}, "is not valid YAML"),
        ({"name": "&a [*a]"}, "an alias that holds itself"),
        ({"name": "[" * 600}, "nested more than 40 deep"),
        (dict.fromkeys(USUAL), "is no W&B sweep file"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=f"^sweep.yaml: .*{re.escape(message)}"):
        sweep(**keys)
    assert not Path("made").exists()


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_a_file_that_expands_hugely_is_refused_quickly(form):
    lines = [f"a{level + 1}: &a{level + 1} {form.format(', '.join([f'*a{level}'] * 9))}\n" for level in range(15)]
    began = time.process_time()
    with pytest.raises(InputError, match="its aliases expand"):
        sweep("a0: &a0 {k: 1}\n" + "".join(lines))
    assert time.process_time() - began < 1


def test_only_sweep_files_are_listed():
    sweep(description="Rates")
    Path("environment.yml").write_text("name: a\nmethod: other\n")
    assert [entry.headline() for entry in library.nearby()] == [("search", "Rates")]
    with pytest.raises(InputError, match="no such file"):
        library.find("missing.yaml")
