"""Reading scores from what real training programs print and log."""

import math
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from script_support import with_command
from tensorboardX import SummaryWriter
from tqdm import tqdm

from tui_hpt.errors import InputError
from tui_hpt.scripts import scores
from tui_hpt.scripts.scores import STREAMS, Findings, ScoreReader


def reader_of(metric, *assignments):
    preset = with_command(f"{sys.executable} -c pass", f"train.metric={metric}", "train.direction=min", *assignments)
    return ScoreReader(preset, metric, Path.cwd(), Findings())


def read(printed, metric, *assignments, chunk=1 << 16):
    reader, printed = reader_of(metric, *assignments), printed if isinstance(printed, bytes) else printed.encode()
    for start in range(0, len(printed), chunk):
        reader.feed(STREAMS[0], printed[start : start + chunk])
    reader.close()
    return list(iter(reader.take, None))


def values(printed, metric, *assignments, **options):
    return [report.valid[metric] for report in read(printed, metric, *assignments, **options)]


@pytest.mark.parametrize(
    ("line", "metric", "value"),
    [
        ("val_loss=0.41", "val_loss", 0.41),
        ("Epoch 3 Val loss: 0.41.", "val_loss", 0.41),
        ('{"epoch": 3, "val/loss": 4.1e-1}', "val_loss", 0.41),
        ('{"train": {"loss": 0.9}, "val": {"loss": 0.41}}', "val_loss", 0.41),
        ("{'eval_loss': '0.41', 'eval_runtime': '1.2', 'epoch': '1'}", "eval_loss", 0.41),
        ("32/32 - 0s - 4ms/step - accuracy: 0.8 - loss: 0.9 - val_loss: 0.41", "loss", 0.9),
        ("| end of epoch   1 | time: 52.10s | valid loss  5.54 | valid ppl   254.68", "valid_ppl", 254.68),
        ("step 250: train loss 1.9, val loss 2.06", "val_loss", 2.06),
        ("Test set: Average loss: 0.0471, Accuracy: 9851/10000 (99%)", "accuracy", 0.9851),
        ("Test set: Average loss: 0.0471, Accuracy: 9851/10000 (99%)", "test_loss", 0.0471),
        ("val Loss: 0.2 Acc: 0.9", "val_acc", 0.9),
        (" * Acc@1 76.130 Acc@5 92.862", "Acc@1", 76.13),
        ("[2025-01-02 10:11:12,345][__main__][INFO] - val_loss: tensor(0.41, device='cuda:0')", "val_loss", 0.41),
        ("{'val_loss': np.float32(0.41)}", "val_loss", 0.41),
        ("\x1b[1;32mval_loss\x1b[0m: \x1b[36m-0.41\x1b[0m", "val_loss", -0.41),
        ("[7]\tvalidation_0-rmse:0.41\tvalidation_1-rmse:0.52", "validation_1-rmse", 0.52),
        ("best val loss: 0.3, val loss: 0.41", "val_loss", 0.41),
        ("Mean reward: -12", "mean_reward", -12),
        ("│         test_acc          │    0.9722222089767456     │", "test_acc", 0.9722222089767456),
        ("|    ep_rew_mean     | 22.5     |", "ep_rew_mean", 22.5),
        ("| epoch 3 | val_loss=0.41 |", "val_loss", 0.41),
        ("Güte = 0.41", "Güte", 0.41),
    ],
)
def test_a_line_gives_its_score(line, metric, value):
    assert values(f"{line}\r\n", metric) == [pytest.approx(value)]


@pytest.mark.parametrize(
    "line",
    [
        "Namespace(metric='val_loss', lr=0.1)",
        "Epoch 2: val_loss improved from 0.5 to 0.41, saving model",
        "best_val_loss=0.3 val_loss_weight=2",
        "Best val loss: 0.3",
        "val_loss 12:30:45",
        "val_loss: information",
    ],
)
def test_a_line_that_only_mentions_the_metric_is_no_step(line):
    assert values(f"{line}\n", "val_loss") == []


def test_a_score_that_is_not_finite_is_read_as_such():
    assert str(values("val_loss: NaN\nval_loss=inf\n", "val_loss")) == "[nan, inf]"


def test_a_name_with_two_meanings_is_refused_with_both():
    with pytest.raises(InputError, match="train_loss and val_loss"):
        values("train Loss: 0.5\nval Loss: 0.6\n", "loss")


def test_a_score_that_is_said_again_in_other_words_is_one_step_and_a_plateau_is_several():
    printed = "1: val_loss=0.5\nsaving with val_loss 0.5\n2: val_loss=0.4\n3: val_loss=0.4\n"
    assert values(printed, "val_loss") == [0.5, 0.4, 0.4]


def test_the_other_scores_of_the_line_are_kept():
    [report] = read("loss: 0.9 - accuracy: 0.7 - val_loss: 0.4 - val_accuracy: 0.8 - lr: 0.1\n", "val_loss")
    assert (report.valid, report.train) == ({"val_loss": 0.4, "val_accuracy": 0.8}, {"loss": 0.9, "accuracy": 0.7})


def test_a_requirement_may_be_printed_later_or_only_at_the_end():
    require = "train.require=['latency_ms <= 20']"
    each = read("val_loss=0.5\nlatency_ms=11\nval_loss=0.4\nlatency_ms=12\n", "val_loss", require)
    assert [report.valid["latency_ms"] for report in each] == [11, 12]
    reader = reader_of("val_loss", require)
    reader.feed(STREAMS[0], b"val_loss=0.5\nval_loss=0.4\n")
    assert math.isnan(reader.take().valid["latency_ms"]) and reader.take() is None
    reader.feed(STREAMS[0], b"latency_ms=12\n")
    reader.close()
    assert reader.take().valid == {"val_loss": 0.4, "latency_ms": 12}


def test_redrawing_a_line_is_no_new_step():
    epoch = "\r1/2 - loss: 0.9\b\b\b\r2/2 - loss: 0.8\b\b\r2/2 - loss: {} - val_loss: 0.4\n"
    assert values(epoch.format(0.7) + epoch.format(0.6), "loss") == [0.7, 0.6]


@pytest.mark.parametrize("leave", [True, False])
def test_a_bar_over_minibatches_counts_once_and_one_over_epochs_at_each(leave, capsys):
    for epoch in range(3):
        with tqdm(total=5, desc=f"Epoch {epoch}", leave=leave, mininterval=0, colour="green") as bar:
            for batch in range(5):
                bar.set_postfix(loss=10 - epoch - batch / 10)
                bar.update()
    assert values(capsys.readouterr().err, "loss") == [9.6, 8.6, 7.6]
    for epoch in (bar := tqdm(range(3), desc="Epochs", leave=leave, mininterval=0)):
        bar.set_postfix(val_loss=3 - epoch)
        tqdm.write("a message", file=sys.stderr)
    assert values(capsys.readouterr().err, "val_loss") == [3, 2, 1]


@pytest.mark.parametrize("gap", [" ", "\n" + " " * 70])
@pytest.mark.parametrize("chunk", [7, 1 << 16])
def test_richs_bar_counts_when_it_is_full_though_it_shows_the_last_epochs_score_until_then(gap, chunk, monkeypatch):
    monkeypatch.setattr(scores, "LINES_FOR_NAMES", 0)
    drawings = [(0, 0, 9), (0, 1, 9), (0, 2, 3), (1, 0, 3), (1, 1, 3), (1, 2, 3), (1, 2, 3), (1, 2, 2), (1, 2, 2)]
    printed = "".join(
        f"\r\x1b[2KEpoch {epoch}/1 \x1b[35m━━╸\x1b[0m━━ {done}/2 0:00:01 • -:--:-- 8.1it/s{gap}val_loss: {loss}\n"
        for epoch, done, loss in drawings
    )
    assert values(printed, "val_loss", chunk=chunk) == [3, 2]


def test_a_summary_at_the_end_does_not_replace_a_bar():
    bars = "".join(f"\rEpoch: {3 - loss}: 100%|###| 5/5 [00:01<00:00, 4.1it/s, val_loss={loss}]" for loss in (3, 2, 1))
    assert values(f"{bars}\n│ val_loss │ 1.0001 │\n", "val_loss") == [3, 2, 1]


@pytest.mark.parametrize(
    ("line", "is_untrained"),
    [
        ("step 0: train loss 5.5, val loss 5.5", True),
        ('{"iter": 0, "val_loss": 5.5}', True),
        ("{'val_loss': '5.5', 'eval_runtime': '0.1', 'epoch': 0}", True),
        ("{'val_loss': '5.5', 'eval_runtime': '0.1', 'epoch': '0.25'}", False),
        ("step 10: val loss 5.5", False),
        ("epoch 0: val loss 5.5", False),
        ("epoch=0, step=0, val_loss=5.5", False),
    ],
)
def test_a_score_from_before_training_is_known_by_its_line(line, is_untrained):
    assert [report.is_untrained for report in read(f"{line}\n{line}\n", "val_loss")] == [is_untrained, False]


def test_a_pattern_is_the_last_resort():
    assert values("RESULT;7;0.41\nscore=9\nRESULT;8;x\n", "score", r"code.pattern=RESULT;\d+;(\S+)") == [0.41]


@given(st.lists(st.binary(max_size=300)), st.integers(1, 50))
def test_no_bytes_between_the_lines_and_no_way_to_cut_the_output_changes_the_scores(noise, chunk):
    printed = b"".join(junk + b"\n%d: val_loss=%d.5\n" % (step, step) for step, junk in enumerate(noise))
    assert values(printed, "val_loss", chunk=chunk) == [step + 0.5 for step in range(len(noise))]


def test_metrics_csv_is_read_though_it_is_written_again_when_a_column_appears(monkeypatch):
    monkeypatch.setattr(scores, "FILES_EVERY", 0)
    (earlier := Path("version_0/metrics.csv")).parent.mkdir()
    earlier.write_text("val_loss\n9\n")
    reader, table, seen = reader_of("val_loss"), Path("metrics.csv"), []
    for text in (
        "step,val_loss\n1,0.5\n2,0.",
        "step,train_",
        "step,train_loss,val_loss\n1,,0.5\n2,,0.4\n2,0.9,\n",
        "step,train_loss,val_loss\n1,,0.5\n2,,0.4\n2,0.9,\n3,,0.3\n",
    ):
        table.write_text(text)
        seen += [report.valid["val_loss"] for report in iter(reader.take, None)]
    assert seen == [0.5, 0.4, 0.3]


def test_tensorboard_files_are_read_and_preferred_to_a_bar():
    reader = reader_of("val_loss")
    reader.feed(STREAMS[1], b"\rEpoch 1: 100%|###| 5/5 [00:01<00:00, 4.1it/s, val_loss=0.1]\r")
    with SummaryWriter("logs") as writer:
        for step, value in enumerate((0.125, 0.0625)):
            writer.add_scalar("val/loss", value, step)
            writer.add_text("val/loss/note", "text", step)
    reader.close()
    assert [report.valid["val_loss"] for report in iter(reader.take, None)] == [0.125, 0.0625]
