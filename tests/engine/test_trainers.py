import pytest
from own_support import with_trainer
from support import (
    events,
    exported,
    finish,
    history,
    summary,
)

from tui_hpt.errors import InputError

pytestmark = pytest.mark.usefixtures("own_code")


def test_each_trainer_has_its_own_global_streams():
    few, many = (history(finish(with_trainer("random", f"method.population={count}"))) for count in (1, 3))
    assert few == [row for row in many if row["member"] == "0"]
    assert len({row["valid_draw"] for row in many}) == len(many)
    copied = history(finish(with_trainer("pbt", "method.exploit=truncation")))
    assert len({row["valid_draw"] for row in copied}) == len(copied)


def test_a_copy_is_built_anew_with_its_donors_other_values_and_the_context_is_whole():
    run = finish(with_trainer("pbt", "params.hidden=choices([[2], [3], [4], [5]])", "method.exploit=truncation"))
    assert any(event["old"]["hidden"] != event["params"]["hidden"] for event in events(run, "replace"))
    best = summary(run)["best"]
    assert best["test"] == {"width": best["params"]["hidden"][0], "total": 24, "own": 7}
    assert not summary(run)["notes"]


def test_a_range_test_needs_a_loss():
    with pytest.raises(InputError, match="needs a loss"):
        finish(with_trainer("lr-find", "code.trainer=own.py:Silent"))


@pytest.mark.parametrize(("method", "builds"), [("random", 3), ("compare", 4), ("halving", 4 + 2)])
def test_members_that_wait_on_disk_are_not_swapped_needlessly(method, builds):
    length = "train.steps=16"
    run = finish(with_trainer(method, "code.trainer=own.py:Announced", "compute.resident=1", length))
    logs = "".join(path.read_text() for path in run.folder.glob("logs/*"))
    assert logs.count("built") <= builds + 1, "the test split takes one more"
    assert exported(run, "history") == exported(finish(with_trainer(method, length)), "history")
