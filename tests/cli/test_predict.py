import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from console_support import console
from sklearn import metrics
from support import ROOT, cli, finish, resume, small, summary

from tui_hpt.cli import predicting
from tui_hpt.config.loading import build
from tui_hpt.errors import InputError
from tui_hpt.journal.runs import Run
from tui_hpt.outputs import exports
from tui_hpt.views import fit

pytestmark = pytest.mark.usefixtures("restored_code_copy")


@pytest.fixture
def restored_code_copy(monkeypatch):
    """Most of these predict in the tests' own process, which must go on importing as it did."""
    monkeypatch.setattr("tui_hpt.codecopy.install", lambda copy: None)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    cost, soil = rng.uniform(500, 3000, 300).round(2), rng.choice(["loam", "clay", "Köln sand"], 300)
    crop = cost / 1000 + (soil == "clay") + rng.normal(0, 0.4, 300)
    return pandas.DataFrame(
        {
            "Soil type": soil,
            "cost": np.where(rng.random(300) < 0.1, np.nan, cost),
            "zip": rng.choice(["02134", "10001"], 300),
            "crop": crop.round(3),
            "grade": np.array(["AA", "Aa", "aa"])[np.digitize(crop, [1.6, 2.6])],
        }
    )


def train(frame, target, *assignments, header=True):
    frame.to_csv("t.csv", index=False, header=header)
    data = {"source": "t.csv", "target": target, "ignore_case": False}
    return finish(
        build({"data": data, "params": {"lr": 0.02}, "train": {"steps": 60}}, "test", assignments, Path.cwd())
    )


def predicted(source, table="t.csv", *settings, member=None):
    predicting.predict(str(getattr(source, "id", source)), Path(table), Path("out.csv"), list(settings), member, None)
    return pandas.read_csv("out.csv", dtype={"zip": str})


def rows_of_test(run):
    return torch.load(run.best_weights)["rows"]["test"].numpy()


@pytest.mark.parametrize("normalize", ["feature", "total", "none"])
def test_classes_on_the_test_rows_give_the_runs_scores_and_its_confusion_matrix(frame, normalize):
    frame = frame.drop(columns="crop").assign(cost=frame["cost"] / 1000)
    run = train(frame, "grade", f"data.normalize={normalize}")
    found, result = predicted(run), summary(run)
    pandas.testing.assert_frame_equal(found[frame.columns], frame)
    test, classes = found.iloc[rows_of_test(run)], ["AA", "Aa", "aa"]
    actual, chosen = test["grade"], test["predicted_grade"]
    assert metrics.accuracy_score(actual, chosen) == pytest.approx(result["best"]["test"]["accuracy"])
    chances = test[[f"probability_{name}" for name in classes]].to_numpy()
    loss = metrics.log_loss(actual, chances / chances.sum(1, keepdims=True))
    assert loss == pytest.approx(result["best"]["test"]["loss"], rel=1e-4)
    assert result["fit"]["confusion"] == metrics.confusion_matrix(actual, chosen).tolist()
    truth = metrics.precision_recall_fscore_support(actual, chosen, zero_division=0)
    ours = [[one[key] or 0 for one in result["fit"]["classes"]] for key in ("precision", "recall", "f1", "rows")]
    np.testing.assert_allclose(ours, truth)


def test_several_numbers_come_in_their_own_units_and_give_the_runs_residuals(frame):
    frame["price"] = frame["crop"] * 1e4 + 1e6
    run = train(frame, ["crop", "price"])
    test, result = predicted(run).iloc[rows_of_test(run)], summary(run)
    misses = test[["crop", "price"]].to_numpy() - test[["predicted_crop", "predicted_price"]].to_numpy()
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(result["best"]["test"]["rmse"], rel=1e-4)
    price = result["fit"]["residuals"]["price"]
    assert (price["mean"], price["quantiles"]["0"]) == pytest.approx((misses[:, 1].mean(), misses[:, 1].min()), abs=0.1)


def test_rows_saved_another_way_get_the_same_predictions(frame):
    run = train(frame.drop(columns="crop"), "grade")
    expected = predicted(run)["probability_aa"]
    new = frame[["zip", "cost", "Soil type"]].rename(columns=str.upper).assign(note="extra")
    new.to_csv("a.csv", sep=";", decimal=",", encoding="cp1252", na_rep="NA")
    new.assign(ZIP=new["ZIP"].astype(int)).to_excel("b.xlsx", index=False)  # A spreadsheet drops leading zeros.
    new.assign(COST=new["COST"].map("${:,.2f}".format, "ignore")).to_csv("c.tsv", sep="\t", encoding="utf-16")
    new.to_csv("d.csv.gz")
    for name in ("a.csv", "b.xlsx", "c.tsv", "d.csv.gz"):
        np.testing.assert_array_equal(predicted(run, name)["probability_aa"], expected, name)
    new[:1].to_csv("one.csv", index=False)
    assert predicted(run, "one.csv")["probability_aa"].tolist() == pytest.approx([expected[0]], rel=1e-4)


def test_the_training_tables_decimal_mark_settles_a_doubt_only_where_the_file_is_saved_alike(frame):
    frame[["cost", "crop"]].to_csv("t.csv", sep=";", decimal=",", index=False)
    run = finish(build({"data": {"source": "t.csv", "target": "crop"}, "train": {"steps": 20}}, "t", [], Path.cwd()))

    def value(content, *settings):
        Path("new.csv").write_text(content)
        return predicted(run, "new.csv", *settings)["predicted_crop"][0]

    assert value("cost;n\n1.200;x\n") == value("cost,n\n1200,x\n") != value("cost,n\n1.200,x\n")
    assert value("cost;n\n1.200;x\n", "data.decimal=.") == value("cost,n\n1.2,x\n")


def test_a_table_without_a_header_may_lack_its_target(frame):
    run = train(frame[["grade", "cost", "Soil type"]], 1, header=False)
    expected = predicted(run)["probability_aa"]
    frame[["cost", "Soil type"]].to_csv("new.csv", index=False, header=False)
    np.testing.assert_array_equal(predicted(run, "new.csv")["probability_aa"], expected)
    frame.to_csv("new.csv", index=False, header=False)
    with pytest.raises(InputError, match="needs the training table's 3, or 2 without the target"):
        predicted(run, "new.csv")


def test_the_command_counts_what_is_unseen_and_keeps_cells_as_text(frame):
    frame["grade"] = frame["grade"].replace({"AA": "=1+1"})
    run = train(frame.drop(columns=["crop", "zip"]), "grade")
    Path("new.csv").write_text(
        'soil type,cost,@note\npeat,-5,"=cmd|x"\npeat,,+1+2\n loam ,600,"a ""b"",\nc"\n,900,007\n'
    )
    done = cli("predict", run.id, "new.csv")
    head, *rows = csv.reader(io.StringIO(done.stdout))
    assert head[:5] == ["soil type", "cost", "'@note", "predicted_grade", "probability_=1+1"]
    assert [row[:3] for row in rows] == [
        ["peat", "-5", "'=cmd|x"],
        ["peat", "", "'+1+2"],
        [" loam ", "600", 'a "b",\nc'],
        ["", "900", "007"],
    ]
    assert rows[2][3] == "'=1+1"
    assert "soil type: 2 rows with a category that the model does not know: 'peat'" in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        'cost,note\n1.50,"a, b"\n-2,c\n',
        '\ufeffcost,note\r\n1.50,"a, b"\r\n-2,c',
        'Title\n\ncost,note\n1.50,"a, b"\n,\n-2,c\n\n',
        'cost,note\n1.50,"a, b",\n-2,c\n',
        'cost,note\n1.50,"a, b"\n-2,c\n-0.5,Total\n',
        "cost\tnote\n1.50\ta, b\n-2\tc\n",
    ],
    ids=["plain", "Windows", "blank rows", "a spare comma", "totals", "tabs"],
)
def test_each_row_keeps_its_cells_and_gets_its_own_prediction(frame, content):
    run = train(frame[["cost", "crop"]], "crop", "train.steps=5")
    Path("new.csv").write_bytes(content.encode())
    Path("clean.csv").write_text("cost\n1.5\n-2\n")
    expected = predicted(run, "clean.csv")["predicted_crop"].tolist()
    predicted(run, "new.csv")
    _, *rows = csv.reader(io.StringIO(Path("out.csv").read_text()))
    assert [row[:2] for row in rows] == [["1.50", "a, b"], ["-2", "c"]]
    assert [float(value) for _, _, value in rows] == pytest.approx(expected)


def test_what_cannot_be_predicted_names_its_cause_and_loses_nothing(frame):
    run = train(frame, "crop")
    exports.export(run, "model", Path("model.pt"))
    pandas.testing.assert_frame_equal(predicted("model.pt"), before := predicted(run))
    for new, cause in [
        (frame.rename(columns={"cost": "costs"}), "lacks 1 column that the model needs: 'cost'. Did you mean 'costs'"),
        (frame.assign(cost="high"), "'cost' should be numbers, but holds 'high'"),
        (frame.assign(cost="5M"), "'cost' holds numbers in M, and the model knows them without a unit"),
        (frame.rename(columns={"crop": "cost"}), "two columns are called 'cost'"),
    ]:
        new.to_csv("new.csv", index=False)
        with pytest.raises(InputError, match=cause):
            predicted(run, "new.csv")
    Path("bad.pt").write_bytes(Path("model.pt").read_bytes()[:-99])
    for source, settings, cause in [
        (finish(small("train")), [], "did not train on a table"),
        ("bad.pt", [], "not a whole model"),
        (run, ["train.steps=1"], "cannot be set here"),
        (run, ["data.decimal=x"], "data.decimal"),
    ]:
        with pytest.raises(InputError, match=cause):
            predicted(source, "t.csv", *settings)
    for out in ("new.csv", "t.csv", run.best_weights):
        with pytest.raises(InputError, match="would be lost"):
            predicting.predict(run.id, Path("new.csv"), Path(out), [], None, None)
    pandas.testing.assert_frame_equal(pandas.read_csv("out.csv", dtype={"zip": str}), before)


NET = """
from torch import nn
def build(params, context):
    print("building")
    units = params["net"]["units"]
    return nn.Sequential(nn.Linear(context["inputs"], units), nn.BatchNorm1d(units), nn.Dropout(), nn.Linear(units, 1))
"""


@pytest.mark.slow
def test_a_model_of_the_users_own_with_one_logit_predicts_from_the_runs_copy_of_the_code(frame):
    Path("net.py").write_text(NET)
    frame = frame.drop(columns="crop").assign(grade=(frame["grade"] == "aa").astype(int))
    run = train(
        frame,
        "grade",
        "code.model=net.py:build",
        "params.net.units=choices([5, 6])",
        "method.name=random",
        "method.population=2",
    )
    exports.export(run, "model", Path("model.pt"))
    with pytest.raises(InputError, match=r"--set code.model="):
        predicted("model.pt")
    from_file = predicted("model.pt", "t.csv", "code.model=net.py:build")
    Path("net.py").write_text("raise SystemExit")
    found = pandas.read_csv(io.StringIO(cli("predict", run.id, "t.csv").stdout))
    np.testing.assert_allclose(found["probability_1"], from_file["probability_1"], rtol=1e-5)
    test = found.iloc[rows_of_test(run)]
    assert (test["grade"] == test["predicted_grade"]).mean() == pytest.approx(summary(run)["best"]["test"]["accuracy"])


def test_penguins_with_only_a_source_and_a_target(outside_data):
    table = outside_data / "tables" / "penguins.csv"
    run = finish(build({"data": {"source": str(table), "target": "species"}}, "test"))
    best, test = summary(run)["best"], predicted(run, table).iloc[rows_of_test(run)]
    assert best["valid"]["accuracy"] >= 0.95
    assert (test["species"] == test["predicted_species"]).mean() == pytest.approx(best["test"]["accuracy"])


def test_a_run_of_format_1_predicts_and_is_not_resumed_on_another_reading():
    stored = ROOT / "tests" / "fixtures" / "format-1-table"
    run = Run(Path(shutil.copytree(stored / "run", "stored")).resolve())
    shutil.copy(stored.parent / "stored.csv", ".")
    test = predicted(run.folder, "stored.csv").iloc[rows_of_test(run)]
    chances = np.where(test["kind"] == "big", test["probability_big"], test["probability_small"])
    assert -np.log(chances).mean() == pytest.approx(
        json.loads((stored / "best.json").read_text())["test"]["loss"], 1e-4
    )
    run.journal.write_text(run.journal.read_text().replace("4 inputs", "3 inputs"))
    with pytest.raises(InputError, match=r"was read as .* 3 inputs.* now read as .* 4 inputs"):
        resume(run, "train.steps=40")


def test_without_a_test_split_the_fit_is_that_of_the_weighted_validation_rows(frame):
    frame["weight"] = np.arange(300) % 4 / 2
    run = train(frame.drop(columns="crop"), "grade", "data.test=0", "data.weight=weight")
    result = summary(run)
    matrix = np.array(result["fit"]["confusion"])
    assert (result["fit"]["split"], result["best"]["test"]) == ("valid", None)
    assert matrix.trace() / matrix.sum() == pytest.approx(result["best"]["valid"]["accuracy"])


def test_many_classes_are_printed_in_brief():
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame({"x": rng.random(900), "y": [f"class {at % 60}" for at in range(900)]})
    run = train(frame, "y")
    assert [len(table.rows) for table in fit.printed(run.read().view)] == [10, 10]
    assert summary(run)["fit"]["confusion"] is None


@pytest.mark.parametrize(("target", "shown"), [("grade", "Confusion matrix"), ("crop", "Residuals of crop")])
@pytest.mark.slow
async def test_the_console_shows_the_fit_and_predicts(frame, target, shown):
    run = train(frame, target)
    async with console(run=run) as ui:
        await ui.press("F")
        await ui.see(shown)
        if target == "grade":
            await ui.press("escape", "P")
            await ui.enter("absent.csv")
            assert "no such file" in ui.text()
            await ui.enter("t.csv")
            await ui.press("enter")
            await ui.see("Predicted 300 rows")
            assert (
                pandas.read_csv("t-predictions.csv")["predicted_grade"].tolist()
                == predicted(run)["predicted_grade"].tolist()
            )
