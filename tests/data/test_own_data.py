from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from sklearn import metrics
from support import exported, finish, resume, summary

from tui_hpt.config.loading import build
from tui_hpt.data import sources
from tui_hpt.engine.training.batches import FromDatasets
from tui_hpt.errors import InputError, Problem


def preset(*assignments, **data):
    table = {"data": data, "params": {"hidden": [8], "lr": 0.02}, "train": {"steps": 60, "eval_every": 20}}
    return build(table, "test", assignments, Path.cwd())


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    size = rng.normal(1e9, 3, 200)
    return pandas.DataFrame(
        {
            "Customer ID": rng.permutation(9000)[:200],
            "size": np.where(rng.random(200) < 0.1, np.nan, size),
            "colour": rng.choice(["red", "green", "blue"], 200),
            "remark": [f"some words {at}" for at in range(200)],
            "same": 1,
            "shop": rng.integers(0, 10, 200),
            "Label": np.where(size > 1e9 + 3, "rare", "usual"),
        }
    )


def load(frame, *assignments, **data):
    frame.to_csv("t.csv", index=False)
    return sources.load(preset(*assignments, **{"source": "t.csv", "target": "label"} | data))


def test_each_columns_treatment_comes_from_the_training_rows_and_is_told(frame):
    splits = load(frame, drop="shop")
    train, valid = frame.iloc[splits.train.rows], frame.iloc[splits.valid.rows]
    filled = train["size"].fillna(train["size"].median())
    expected = (valid["size"].fillna(train["size"].median()) - filled.mean()) / filled.std(ddof=0)
    np.testing.assert_allclose(splits.valid.x[:, 0], expected, atol=1e-5)
    np.testing.assert_array_equal(splits.valid.x[:, 1], valid["size"].isna())
    np.testing.assert_array_equal(splits.valid.x[:, 2:], pandas.get_dummies(valid["colour"]))
    assert [splits.classes[number] for number in splits.valid.y] == valid["Label"].tolist()
    told = "\n".join(splits.notes)
    for part in ("120 training", "classification (inferred", "rare, usual", "filled with the median", "colour (3)"):
        assert part in told
    assert "Customer ID (an id), remark (an id or free text), same (constant)" in told.replace(
        "shop (in data.drop), ", ""
    )


def test_the_task_is_inferred_and_can_be_overridden(frame):
    assert load(frame, target="shop").classes == list(range(10))
    assert load(frame, target="shop", task="regression").classes is None
    splits = load(frame, target=["size", "shop"])
    assert splits.outputs == 2
    assert f"{frame['size'].isna().sum()} rows with no target" in str(splits.notes)


def test_a_table_with_dates_must_choose_and_a_time_split_never_trains_on_the_future(frame):
    frame["day"] = pandas.Timestamp("2024-01-01") + pandas.to_timedelta(
        np.random.default_rng(1).integers(0, 30, 200), "D"
    )
    with pytest.raises(InputError, match=r"'day' holds dates.*data.split"):
        load(frame)
    train, valid, test = (frame["day"].iloc[split.rows] for split in load(frame, split="time").each())
    assert train.max() < valid.min() <= valid.max() < test.min()
    assert len(train) == pytest.approx(120, abs=10)


def test_a_group_lies_in_one_split(frame):
    groups = [set(frame["shop"].iloc[split.rows]) for split in load(frame, split="group", split_by="shop").each()]
    assert sorted(shop for group in groups for shop in group) == list(range(10))
    assert all(groups)


@pytest.mark.parametrize(("label", "colour"), [("USUAL", "red"), (" usual.", "Red."), ("ｕｓｕａｌ", "red\0\0")])
def test_splits_from_files_of_the_users_own_however_they_spell_a_label(frame, label, colour):
    own = frame[frame["colour"] == "red"].assign(Label=label, colour=colour)
    own[own.columns[::-1]].to_csv("v.csv", index=False, escapechar="\\")
    splits = load(frame, valid_file="v.csv", drop="shop")
    assert (len(splits.train), len(splits.valid), splits.test) == (200, len(own), None)
    assert (splits.valid.x[:, 2:] == [0, 0, 1]).all()
    assert {splits.classes[number] for number in splits.valid.y} == {"usual"}


def test_a_class_that_training_never_sees_is_named(frame):
    frame.assign(Label="ususal").to_csv("v.csv", index=False)
    assert "No training row is of the class 'ususal'" in load(frame, valid_file="v.csv").notes


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"target": "lable"}, "Did you mean 'Label'"),
        ({"target": "same"}, "nothing to learn"),
        ({"target": "remark"}, "values repeat"),
        ({"task": "regression"}, "does not hold numbers"),
        ({"weight": "size"}, "in every row"),
        ({"split": "time", "split_by": "colour"}, "a date or a number"),
        ({"source": "absent.csv"}, "no such file"),
        ({"numeric": "colour"}, "'colour' should be numbers, but holds 'blue'"),
        ({"numeric": "shop", "categorical": "shop"}, "in data.categorical too"),
        ({"inputs": ["size", "label"]}, "'Label' is the target"),
    ],
)
def test_a_table_that_cannot_serve_says_why(frame, data, cause):
    with pytest.raises(InputError, match=cause):
        load(frame, **data)


def test_weighted_scores_and_the_constant_guess_agree_with_scikit_learn(frame):
    frame.to_csv("t.csv", index=False)
    weighted = preset(source="t.csv", target="Label", weight="shop", class_weight={"RARE": 4})
    run, splits = finish(weighted), sources.load(weighted)
    saved, result = torch.load(run.best_weights), summary(run)
    net = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    net.load_state_dict(saved["state_dict"])
    chances, y, rows = (
        net(torch.from_numpy(splits.valid.x)).detach().double().softmax(1),
        splits.valid.y,
        splits.valid.weight,
    )
    by_class = np.array([4, 1]) / np.array([4, 1])[splits.train.y].mean()
    assert result["best"]["valid"] == pytest.approx(
        {
            "loss": metrics.log_loss(y, chances, sample_weight=rows * by_class[y], normalize=False) / rows.sum(),
            "accuracy": metrics.accuracy_score(y, chances.argmax(1), sample_weight=rows),
            "error": metrics.zero_one_loss(y, chances.argmax(1), sample_weight=rows),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, chances.argmax(1), sample_weight=rows),
        },
        abs=1e-5,
    )
    assert result["baseline"]["accuracy"] == pytest.approx(np.average(y == 1, weights=rows))


def test_a_resume_after_the_table_changed_is_refused_unless_the_user_insists(frame):
    frame.to_csv("t.csv", index=False)
    run = finish(preset(source="t.csv", target="Label"))
    frame.assign(shop=frame["shop"] + 1).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r"Changed since the run started: .*t.csv.*--force"):
        resume(run, "train.steps=80")
    assert summary(run)["status"] == "finished"
    assert summary(resume(run, "train.steps=80", force=True))["step"] == 80


def used(splits):
    return list(dict.fromkeys(column["name"] for column in splits.preprocessing["columns"]))


def test_no_column_is_dropped_on_a_hunch_and_the_preset_has_the_last_word(frame):
    rng = np.random.default_rng(0)
    frame = frame.assign(year=range(1800, 2000), heat_index=rng.permutation(200), line=range(1, 201))
    frame["smoker"] = np.where(rng.random(200) < 0.3, 1, np.nan)
    splits = load(frame)
    assert used(splits) == ["size", "colour", "shop", "year", "heat_index", "smoker"]
    np.testing.assert_array_equal(splits.train.x[:, -1], frame["smoker"].isna()[splits.train.rows])
    assert "line (a row number)" in str(splits.notes)
    assert {"line", "Customer ID", "remark"} < {
        *used(load(frame, numeric=["line", "customer id"], categorical="remark"))
    }
    assert used(load(frame, inputs=["line", "size"])) == ["size", "line"]
    assert load(frame, inputs="size", mark_missing=False).inputs == 1


@pytest.mark.parametrize(
    ("cells", "settings", "outcome"),
    [
        (["3.1", "3.10", "007", "7"], {"categorical": "y"}, ["007", "3.1", "3.10", "7"]),
        (["3.1", "3.10", "3.2", "3.2"], {"task": "classification"}, ["3.1", "3.10", "3.2"]),
        (["1", "1.0", "2", "2.0"], {}, [1, 2]),
        (["1", "2", "None", "2"], {}, "'None', which may be a class or a gap"),
        (["AA", "Aa", "aa", "BB"], {}, "may be one label or two. Set data.ignore_case"),
        (["AA", "Aa", "aa", "BB"], {"ignore_case": False}, ["AA", "Aa", "BB", "aa"]),
        (["AA", "Aa", "aa", "BB"], {"categorical": "y"}, ["AA", "Aa", "BB", "aa"]),
        (["Yes", "yes", "no", "no"], {"ignore_case": True}, ["Yes", "no"]),
        (["EU", "NA", "AS", "AS"], {}, "NA, which may be a class or a gap"),
        (["EU", "NA", "AS", "AS"], {"categorical": "y"}, ["AS", "EU", "NA"]),
        (["EU", "NA", "AS", "AS"], {"missing": "NA"}, ["AS", "EU"]),
    ],
)
def test_classes_keep_their_text_or_are_asked_about(cells, settings, outcome):
    frame = pandas.DataFrame({"x": np.linspace(0, 1, 40), "y": cells * 10})
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            load(frame, target="y", **settings)
    else:
        assert load(frame, target="y", **settings).classes == outcome


def test_a_table_without_a_header_has_its_columns_named_by_position(frame):
    frame[["size", "shop", "Label"]].to_csv("t.csv", header=False, index=False)
    with pytest.raises(InputError, match="no header, so name a column by its position"):
        sources.load(preset(source="t.csv", target=frame["Label"][0]))
    splits = sources.load(preset(source="t.csv", target=3))
    assert (sum(map(len, splits.each())), splits.classes) == (200, ["rare", "usual"])


def test_groups_whose_ids_a_float_would_merge_stay_apart(frame):
    frame["patient"] = [str(2**60 + shop) for shop in frame["shop"]]
    assert [len({*frame["shop"][one.rows]}) for one in load(frame, split="group", split_by="patient").each()] == [
        6,
        2,
        2,
    ]


MOMENTS = (
    pandas.Series(pandas.date_range("2001-01-15", periods=50, freq="3MS")).repeat(4).sample(frac=1, random_state=0)
)
TIMES = {
    **{form: MOMENTS.dt.strftime(form) for form in ("%Y%m%dT%H%M%S", "%Y%m%d", "%Y%m", "%b %Y", "%m/%Y", "%c")},
    "quarters": MOMENTS.dt.to_period("Q").astype(str),
    "seconds": (MOMENTS - pandas.Timestamp(0)).dt.total_seconds().astype(int),
    "nanoseconds": MOMENTS.astype("datetime64[ns]").astype(int),
    "a spreadsheet's days": (MOMENTS - pandas.Timestamp("1899-12-30")).dt.days,
}


@pytest.mark.parametrize("form", TIMES)
def test_no_form_of_date_passes_the_guard(frame, form):
    frame["date"] = TIMES[form].to_numpy()
    with pytest.raises(InputError, match="'date' holds dates"):
        load(frame)
    train, valid, test = (MOMENTS.iloc[split.rows] for split in load(frame, split="time").each())
    assert train.max() < valid.min() <= valid.max() < test.min()


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"when": MOMENTS.dt.strftime("%G-W%V")}, {}),
        ({"when": MOMENTS.dt.strftime("%B %dth, %Y")}, {}),
        ({"OrderDate": MOMENTS.dt.strftime("%d%m%Y")}, {}),
        ({"YrSold": MOMENTS.dt.year, "MoSold": MOMENTS.dt.month}, {}),
        ({"when": MOMENTS}, {"drop": "when"}),
        ({"when": MOMENTS}, {"categorical": "when"}),
        ({"Year": MOMENTS.dt.year, "Month": MOMENTS.dt.month}, {}),
    ],
    ids=["weeks", "words", "by its name", "in short parts", "dropped", "categorical", "in parts"],
)
def test_nor_do_dates_that_are_not_read_as_such(frame, columns, settings):
    with pytest.raises(InputError, match="might train on the future"):
        load(frame.assign(**{name: values.to_numpy() for name, values in columns.items()}), **settings)


def test_amounts_are_not_taken_for_dates(frame):
    assert "MonthlyIncome" in used(
        load(frame.assign(MonthlyIncome=np.arange(200) * 100 + 30_000, time_on_site=frame["shop"] * 1.5))
    )


def test_counters_and_free_text_with_gaps(frame):
    frame = frame.assign(
        customerid=range(7000, 7200), hour=range(50, 250), remark=frame["remark"].where(frame["shop"] < 7)
    )
    splits = load(frame, drop=["size", "colour", "shop"])
    assert used(splits) == ["remark", "hour"] and "'hour' rises by 1" in splits.notes[-1]
    np.testing.assert_array_equal(splits.train.x[:, 0], frame["remark"].isna()[splits.train.rows])


def test_a_test_file_whose_labels_end_in_a_stop(frame):
    frame["Label"] = np.resize(["<=50K", ">50K"], 200)
    frame.assign(Label=frame["Label"] + ".").to_csv("test.csv", index=False)
    assert load(frame, test_file="test.csv").classes == ["<=50K", ">50K"]


def test_an_npz_file_with_its_own_test_split():
    x = np.random.default_rng(0).normal(size=(120, 3))
    labels = np.where(x[:, 0] > 0, 7, 3)
    np.savez("d.npz", X_train=x[:100], y_train=labels[:100], X_test=x[100:], y_test=labels[100:])
    splits = sources.load(preset(source="d.npz"))
    assert ([len(split) for split in splits.each()], splits.classes) == ([80, 20, 20], [3, 7])
    assert summary(finish(preset(source="d.npz")))["best"]["test"]["accuracy"] > 0.85
    np.savez("d.npz", x=np.array([{}] * 3), y=labels[:3])
    with pytest.raises(InputError, match="plain arrays"):
        sources.load(preset(source="d.npz"))


SOURCE = """
import os, random, numpy, torch

def tensors(rows):
    x = torch.randn(rows, 3)
    return x, x @ torch.tensor([30.0, -20.0, 10.0]) + 500

class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 100

    def __getitem__(self, row):
        with open(os.path.join(os.path.dirname(__file__), "readers"), "a") as file:
            print(os.getpid(), file=file)
        noise = torch.randn(2) + random.random() + numpy.random.rand()
        return noise * 0.1 + row % 2, row % 2

class Broken(Noisy):
    def __getitem__(self, row):
        return super().__getitem__(row) if torch.utils.data.get_worker_info() is None else 1 / 0
"""


def test_a_function_that_returns_tensors():
    Path("source.py").write_text(SOURCE)
    result = summary(finish(preset("train.steps=300", source="source.py:tensors", options={"rows": 200})))
    assert result["best"]["test"]["rmse"] < 4 < 25 < result["baseline"]["rmse"]


@pytest.mark.parametrize("room", [0, 30_000])
def test_members_share_what_is_read_from_a_dataset_and_get_the_same_with_less_room(room):
    Path("source.py").write_text(SOURCE)
    settings = preset(source="source.py:Noisy")
    splits, cpu = sources.load(settings), torch.device("cpu")

    def read_by_two_members(room):
        Path("readers").write_text("")
        feed, seen = FromDatasets(splits, cpu, 0, room), []
        for first in (0, 10, 20):
            for order in (feed.order({"batch_size": 8}, [0]) for _ in range(2)):
                batches = [feed.minibatch(order, step, first + 10 - step) for step in range(first, first + 10)]
                for batch in (*batches, *feed.chunks("valid", 16)):
                    seen.append(batch.x.clone())
                    batch.x.zero_()
        return torch.cat(seen), len(Path("readers").read_text().split())

    once = 30 * 8 + len(splits.valid)
    (roomy, reads), (cramped, more_reads) = read_by_two_members(10**6), read_by_two_members(room)
    assert torch.equal(roomy, cramped) and reads == once
    assert more_reads == (once if room else 2 * (30 * 8 + 3 * len(splits.valid)))


def test_a_dataset_stays_lazy_and_gives_one_history_with_any_workers_or_a_resume():
    Path("source.py").write_text(SOURCE)
    plain = finish(preset(source="source.py:Noisy"))
    assert len(Path("readers").read_text().split()) > 60 * 60
    assert summary(plain)["best"]["valid"]["accuracy"] == 1
    forked = resume(finish(preset("train.steps=20", source="source.py:Noisy", workers=2)), "train.steps=60")
    assert len(set(Path("readers").read_text().split())) >= 3
    assert exported(forked, "history") == exported(plain, "history")


def test_an_error_in_a_loader_process_shows_the_users_line():
    Path("source.py").write_text(SOURCE)
    with pytest.raises(Problem, match=r"(?s)source.py.*1 / 0.*ZeroDivisionError"):
        finish(preset(source="source.py:Broken", workers=1))
