import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import METHOD_TABLES, small, table

from tui_hpt.config import library, loading
from tui_hpt.config.methods import METHODS
from tui_hpt.errors import InputError


@pytest.mark.parametrize("path", sorted(library.SHIPPED.glob("*.toml")), ids=lambda path: path.stem)
def test_a_shipped_preset_survives_being_stored_and_written(path):
    preset = loading.load(path)
    assert loading.build(preset.stored(), "stored") == preset
    assert loading.from_text(loading.to_toml(preset), path) == preset


@pytest.mark.parametrize(
    ("method", "assignments", "key", "cause"),
    [
        ("pbt", ["train.stpes=5"], "train.stpes", "Did you mean 'steps'"),
        ("pbt", ["method.populaton=5"], "method.populaton", "Did you mean 'population'"),
        ("pbt", ["train.seed=5"], "train.seed", "top of the file"),
        ("pbt", ["steps=5"], "steps", "train.steps"),
        ("pbt", ["method.name=ptb"], "method.name", "'pbt'"),
        ("pbt", ["method.exploit=welsh"], "method.exploit", "'welch'"),
        ("pbt", ["data.source=mnits"], "data.source", "'mnist'"),
        ("pbt", ["params.learning_rate=0.1"], "params.learning_rate", "'lr'"),
        ("pbt", ["params.optimizer=adamm"], "params.optimizer", "'adam'"),
        ("pbt", ["params.momentum=0.9"], "params.momentum", 'ignored with optimizer = "adam"'),
        ("pbt", ["params.optimizer=sgd", "params.nesterov=true"], "params.nesterov", "momentum = 0"),
        ("pbt", ["params.gamma=0.9"], "params.gamma", "schedule"),
        ("pbt", ["params.init_std=0.9"], "params.init_std", "init"),
        ("pbt", ["params.dropout=uniform(0, 1)"], "params.dropout", "less than 1"),
        ("pbt", ["params.lr=[0.1, 0.2]"], "params.lr", "choices"),
        ("pbt", ["params.lr=nan"], "params.lr", "finite"),
        ("pbt", ["params.batch_size=uniform(8, 64)"], "params.batch_size", "discrete=True"),
        ("pbt", ["params.batch_size=choices([8, 64])"], "train.steps", "epochs"),
        ("pbt", ["train.steps=true"], "train.steps", "cannot be true"),
        ("pbt", ["train.eval_every=0"], "train.eval_every", "greater than 0"),
        ("pbt", ["train.max_time=soon"], "train.max_time", "1h30m"),
        ("pbt", ["train.metric=acuracy"], "train.metric", "'accuracy'"),
        ("pbt", ["train.metric=loss", "train.direction=max"], "train.direction", "worst"),
        ("pbt", ["device=gpu"], "device", "cuda"),
        ("pbt", ["method.noise.lrr=1"], "method.noise.lrr", "'lr'"),
        ("pbt", ["method.start=[{lr = 5}]"], "method.start.0.lr", "outside"),
        ("pbt", ["method.fraction=0.9"], "method.fraction", "0.5"),
        ("pbt", ["method.population=1000000"], "method.population", "100000"),
        ("halving", ["method.eta=1"], "method.eta", "2"),
        ("halving", ["params.lr=0.1"], "method.population", "holds only 2"),
        ("hyperband", ["method.rung=100"], "method.rung", "longer than the budget"),
        ("lr-find", ["method.lr_start=5"], "method.lr_start", "below lr_end"),
        ("lr-find", ["params.schedule=cosine"], "params.schedule", "sets the rate itself"),
        ("train", ["params.lr=uniform(0, 1)"], "params.lr", "one configuration"),
        ("compare", ["params.optimizer=sgd"], "method.variants", "empty"),
        ("compare", ["params.lr=uniform(0, 1)"], "params.lr", "grid"),
        ("compare", ["method.variants=[{label='a', params={rho=0.5}}]"], "method.variants.0.params.rho", "ignored"),
    ],
)
def test_a_wrong_preset_names_the_key_and_the_cause(method, assignments, key, cause):
    with pytest.raises(loading.PresetError) as caught:
        small(method, *assignments)
    assert cause in caught.value.faults[key]


def test_set_reads_toml_or_else_a_string():
    preset = small("pbt", "params.hidden=[4, 4]", "params.eps='1e-3'", "train.epochs=3", "train.max_time=01:30:00")
    assert preset.space.constants["hidden"] == [4, 4]
    assert preset.space.constants["eps"] == 1e-3
    assert (preset.train.steps, preset.train.epochs, preset.train.max_time) == (None, 3, 5400)


def test_another_method_keeps_the_keys_that_it_shares():
    assert small("pbt", "method.name=random").method.population == 4


def test_paths_start_at_the_presets_folder_but_those_in_set_at_the_current_one():
    Path("in").mkdir()
    Path("in/p.toml").write_text('[data]\nsource = "mnist"\npath = "files"')
    assert loading.load(Path("in/p.toml")).data.path == str(Path("in/files").resolve())
    assert loading.load(Path("in/p.toml"), ["data.path=files"]).data.path == str(Path("files").resolve())


def test_a_file_from_a_windows_editor():
    clean = library.SHIPPED / "digits-pbt.toml"
    Path("p.toml").write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    assert loading.load(Path("p.toml")) == loading.load(clean)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("seed = 1".encode("utf-16"), "UTF-8"),
        (b"seed = \n", "line 1"),
        (b"#" * 2_000_000, "1,000,000"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested"),
        (b"a." * 400 + b"a = 1", "nested"),
    ],
    ids=["utf-16", "syntax", "size", "lists", "tables"],
)
def test_an_unreadable_file_is_refused_by_name(content, cause):
    Path("p.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"p.toml.*{cause}"):
        loading.load(Path("p.toml"))


KEYS = sorted(
    {key for method in METHOD_TABLES for key, _ in loading.flatten(small(method).stored())}
    | {f"params.{name}" for name in ("optimizer", "momentum", "width", "warmup", "schedule", "nesterov", "init")}
    | {"method", "train", "params", "method.variants.0", "data.path", "train.epochs"}
)
VALUES = ["", "0", "-1", "2", "0.5", "1e400", "true", "[]", "[[1]]", "{}", "{a=1}", "[{}]", "x", "'3 epochs'", "sgd"]
VALUES += [
    "1979-05-27",
    "choices([1, 2])",
    "choices([a, [1]])",
    "normal(1, 9)",
    "uniform(1, 9, discrete=True, shape=2)",
]


@given(
    st.sampled_from(sorted(METHODS)), st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)), max_size=2)
)
def test_any_assignment_gives_a_preset_that_can_be_stored_or_a_clear_error(method, assignments):
    preset = None
    with contextlib.suppress(InputError):
        preset = loading.build(table(method), "test", [f"{key}={value}" for key, value in assignments])
    if preset:
        assert loading.build(preset.stored(), "stored").stored() == preset.stored()


def test_the_users_copy_hides_the_shipped_preset(home):
    (home / "presets").mkdir(parents=True)
    (home / "presets" / "digits-pbt.toml").write_text("")
    assert library.find("digits-pbt").origin == "yours"
    with pytest.raises(InputError, match="Did you mean 'mnist-pbt'"):
        library.find("mnist-ptb")


@pytest.mark.parametrize("part", ["a", '"a.b"', " 'a' "])
def test_a_key_of_very_many_parts_is_refused_before_it_is_parsed(part, monkeypatch):
    monkeypatch.setattr(loading.tomllib, "loads", None)
    key = ".".join([part] * 20_000)
    for parse in (lambda: loading.parse(f"{key} = 1", "deep"), lambda: loading.read_value(f"{{{key} = 1}}")):
        with pytest.raises(InputError, match="nested up to"):
            parse()
