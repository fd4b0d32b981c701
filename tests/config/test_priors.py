import contextlib
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tui_hpt.config.priors import parse_prior, unquote
from tui_hpt.config.space import Space


def draws(text, count=3000):
    prior, rng = parse_prior(text), Random(0)
    return [prior.sample(rng) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("loguniform(1e-5, 1)", stats.loguniform(1e-5, 1)),
        ("normal(2, 0.5)", stats.norm(2, 0.5)),
    ],
)
def test_draws_follow_scipys_distribution(text, truth):
    assert stats.kstest(draws(text), truth.cdf).pvalue > 0.01


@pytest.mark.parametrize("text", ["uniform(1, 4, discrete=True)", "choices([1, 2, 3, 4])"])
def test_the_ends_of_a_discrete_prior_are_as_likely_as_the_middle(text):
    counts = Counter(draws(text))
    assert sorted(counts) == [1, 2, 3, 4]
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_a_shape_gives_nested_lists():
    [value] = draws("uniform(0, 1, shape=(2, 3))", 1)
    assert [len(row) for row in value] == [3, 3]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("choices(relu, tanh)", "choices(['relu', 'tanh'])"),
        (" uniform ( 1 , 9 , discrete = true ) ", "uniform(1, 9, discrete=True)"),
        ("loguniform('1e-3', '1')", "loguniform(0.001, 1)"),
    ],
)
def test_priors_as_people_type_them(typed, clean):
    assert str(parse_prior(typed)) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("logunifrom(1, 2)", "'loguniform'"),
        ("uniform(2, 1)", "below the high"),
        ("loguniform(0, 1)", "above 0"),
        ("normal(0, 0)", "deviation"),
        ("choices([])", "empty"),
        ("choices([1, 1])", "twice"),
        ("uniform(0, 1e999)", "cannot read"),
        ("uniform(0, 1, shape=100000)", "1,024"),
        ("uniform(0, 1, discret=True)", "'discrete'"),
        ("uniform(0, open('made', 'w'))", "plain values"),
    ],
)
def test_a_bad_prior_names_its_fault_and_is_never_evaluated(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_prior(text)
    assert not Path("made").exists()


PIECES = [
    "1",
    "0",
    "-3",
    "1e-3",
    "9e99",
    ",",
    ", ",
    "[",
    "]",
    "'a'",
    "x",
    "shape=2",
    "discrete=True",
    "(",
    ")",
    "*",
    "\0",
]


@given(st.sampled_from(["uniform", "loguniform", "normal", "choices"]), st.lists(st.sampled_from(PIECES), max_size=7))
def test_any_text_is_a_prior_that_holds_its_draws_or_a_value_error(kind, pieces):
    prior = None
    with contextlib.suppress(ValueError):
        prior = parse_prior(f"{kind}({''.join(pieces)})")
    if prior:
        assert prior.contains(prior.sample(Random(0)))
        assert parse_prior(str(prior)) == prior


def test_quoted_numbers_are_numbers_and_other_text_is_text():
    assert unquote(["1e-3", "32", "0.5", "007", "1.10", "nan"]) == [1e-3, 32, 0.5, "007", "1.10", "nan"]


def test_a_finite_space_is_drawn_without_replacement():
    space = Space({"width": "choices([1, 2, 4, 8])", "depth": "loguniform(1, 50, discrete=True)"}, "mlp")
    assert len({tuple(params["hidden"]) for params in space.sample(Random(0), 200)}) == 200


def test_a_value_that_a_members_optimizer_ignores_is_not_among_its_values():
    space = Space({"optimizer": "choices(['sgd', 'adam'])", "momentum": "choices([0.5, 0.9])"}, "mlp")
    assert space.grid() == [
        {"optimizer": "sgd", "momentum": 0.5},
        {"optimizer": "sgd", "momentum": 0.9},
        {"optimizer": "adam"},
    ]


def test_a_normal_prior_keeps_to_what_its_hyperparameter_allows():
    drawn = Space({"beta1": "normal(0.95, 0.5)"}, "mlp").sample(Random(0), 500)
    assert all(0 <= params["beta1"] < 1 for params in drawn)
