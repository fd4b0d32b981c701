"""Which of a history's columns are hyperparameters, and which is the objective."""

import re

import numpy as np
from scipy.stats import spearmanr

from tui_hpt.analysis.histories import Said
from tui_hpt.config.goals import HIGHER_IS_BETTER, LOWER_IS_BETTER, is_named_like
from tui_hpt.errors import InputError, suggest
from tui_hpt.tables.column import Column
from tui_hpt.tables.table import TableFile

SCIKIT_LEARN = "mean_test_"
"""How the names of its scores start. It negates losses, so that higher is always better."""
FEW = 8
"""Up to this many values that repeat are a list of options."""
_PREFIXES = ("params_", "config/", "param_", "params.", "config.", "config_")
_BOOKKEEPING = re.compile(
    r"_.*|(user|system)_attrs_.*|datetime_.*|tags\..*|unnamed: \d+"
    r"|params|(std|rank|split\d+)_(test|train|fit|score)_.*|mean_(fit|score)_time"
    r"|((trial|run|job|experiment|sweep|study|parent run)[_ ]?)?(id|uuid|name|number|index)|trial|run|member"
    r"|state|status|notes|user|tags|group|job type|sweep|source (name|type)|description|commit|github|command"
    r"|(created|updated|started|finished)([_ ]at)?|(start|end|wall|elapsed|total)[_ ]time|time|timestamp|date"
    r"|time_(total|this_iter)_s|time_since_restore|iterations_since_restore|runtime|duration|seconds"
    r"|hostname|node_ip|pid|done|logdir|experiment_tag|checkpoint_dir_name|should_checkpoint|artifact_uri"
    r"|gpu (count|type)|training_iteration|(.*/)?(epoch|step|global_step|round)|best_(step|epoch)|feasible|on_front"
)
_SCORES = rf"{LOWER_IS_BETTER}|{HIGHER_IS_BETTER}|objective|values?(_.*)?|score|metric|result"
_SCORES += r"|(error|success|win|hit|positive|negative)[_ ]rate"
_LOGGED = re.compile(r"(train(ing)?|val(id|idation)?|test|eval|dev|best|final|metrics?|system|sys)[_/. -].*")
_SETTINGS = re.compile(
    r"(^|[^a-z])(lr|learning.?rate|eta|alpha|beta|gamma|lambda|eps|epsilon|rho|momentum|dropout|decay|wd|l1|l2|reg"
    r"|penalty|coef|subsample|colsample|smoothing|temperature|clip|warmup|patience|seed|batch|units|hidden|layers"
    r"|depth|width|heads|blocks|dim|channels|estimators|leaves|timesteps|max.grad.norm|optimizer)([^a-z]|$)"
)
_SETTINGS_OR_NOT = re.compile(
    r"(^|[^a-z])(c|rate|weight|factor|ratio|fraction|split|threshold|size|epochs|max|min|init)([^a-z]|$)"
)
"""Words of settings that what is measured may have too, as `model_size_mb` does."""
_MEASURED = re.compile(
    r"(^|[^a-z])(time|seconds|secs?|ms|latency|throughput|memory|mem|[kmg]b|trained|norm|flops|param(eter)?s)([^a-z]|$)"
)
_TWICE = re.compile(r"(.*) \(\d+\)")


def objective(table: TableFile, said: Said) -> str:
    if said.metric:
        prefixed = table.lookup(f"metrics.{said.metric}")
        name = prefixed[0] if prefixed and not table.lookup(said.metric) else table.find(said.metric, "--metric")
        # MLflow's table has the parameters first, and then the metrics.
        return f"{name} (2)" if name in table.repeated else name
    taken = {*_marked(table), *(name for given in (*said.params, *said.ignored) for name in table.lookup(given))}
    rest = [name for name in table.names if name not in taken and not _is_bookkeeping(table, name)]
    numeric = [name for name in rest if (column := table.column(name)).kind == "number" or column.problem]
    if _marked(table):
        scores = [name for name in numeric if name.startswith(SCIKIT_LEARN)] or numeric
    else:
        scores = [name for name in numeric if _is_score(table.column(name))]
    if len(scores) == 1:
        return scores[0]
    raise InputError(f"Which column is the objective? Name it with --metric. {suggest('', scores or numeric)}")


def hyperparameters(table: TableFile, scores: Column, said: Said) -> dict[str, str]:
    """Each one's column, and its name without the tool's prefix. `scores` is the objective."""
    marked = _marked(table)

    def columns_called(given: str, option: str) -> list[str]:
        found = [name for name in table.names if given in (stem(marked.get(name, name)), marked.get(name))]
        return [name for name in found if name in marked] or found or [table.find(given, option)]

    wanted = {name for given in said.params for name in columns_called(given, "--param")}
    ignored = {scores.name, *(name for given in said.ignored for name in columns_called(given, "--ignore"))}
    rest = [name for name in table.names if name not in ignored and name not in wanted]
    wanted |= {name for name in rest if name in marked} if marked else _among_plain(table, rest, scores)
    return {name: marked.get(name, name) for name in table.names if name in wanted - ignored}


def stem(label: str) -> str:
    """The name of which `widths[0]` is an element."""
    return label.partition("[")[0]


def _marked(table: TableFile) -> dict[str, str]:
    """The columns that the tool has marked as hyperparameters, each with its bare name."""
    for prefix in _PREFIXES:
        marked = {name: name[len(prefix) :] for name in table.names if name.lower().startswith(prefix)}
        # A plain table may have a `param_count` or a `config_file` beside its settings. A tool may log them again.
        others = [name for name in table.names if name not in marked and name not in marked.values()]
        is_plain = prefix in ("param_", "config_") and any(_SETTINGS.search(name.lower()) for name in others)
        if marked and not is_plain:
            return marked
    return {}


def _is_bookkeeping(table: TableFile, name: str) -> bool:
    is_own_export = name == "steps" and "best_step" in table.names
    return is_own_export or name in table.unnamed or _BOOKKEEPING.fullmatch(name.lower()) is not None


def _is_score(column: Column) -> bool:
    """A column that is called `precision` and holds 16 and 32 is a setting; one of fractions is a score."""
    is_bits = column.name.lower() == "precision" and (column.kind == "label" or not (column.values <= 1).any())
    return is_named_like(_SCORES, column.name) and not is_bits


def _among_plain(table: TableFile, names: list[str], scores: Column) -> set[str]:
    """Settings and what was logged stand side by side. A column that could be either is asked about."""
    settings, unknown, has_logged = set(), [], False
    for name in names:
        again = _TWICE.fullmatch(name)
        if _is_bookkeeping(table, name) or (again and again[1] in table.repeated):
            continue
        column, words = table.column(name), name.lower()
        known = column.values[np.isfinite(column.values)]
        distinct = len(np.unique(known))
        is_setting, is_logged = _SETTINGS.search(words), _LOGGED.fullmatch(words)
        repeats = distinct <= FEW and len(known) >= 2 * distinct
        if column.kind == "date":
            continue
        if column.kind == "label" and not column.problem:
            if is_setting or distinct < max(FEW, table.rows * 0.9) or column.labels[0].startswith(("[", "(")):
                settings.add(name)
        elif (_is_score(column) and not (repeats and column.problem)) or (is_logged and not is_setting and not repeats):
            has_logged = True
        elif repeats or distinct < 2 or (is_setting and not is_logged):
            settings.add(name)
        else:
            unknown.append(column)
    if doubtful := [one.name for one in unknown if _looks_measured(one, scores, among_logged=has_logged)]:
        raise InputError(
            f"Was {', '.join(map(repr, doubtful[:20]))} set before each trial, or logged during it? "
            "Say so with --param NAME for a hyperparameter, or --ignore NAME"
        )
    return settings | {column.name for column in unknown}


def _looks_measured(column: Column, scores: Column, *, among_logged: bool) -> bool:
    words = column.name.lower()
    if _MEASURED.search(words) or _LOGGED.fullmatch(words):
        return True
    if (among_logged or "/" in words) and not _SETTINGS_OR_NOT.search(words):
        return True
    gaps, no_scores = np.isnan(column.values), np.isnan(scores.values)
    if no_scores.any() and (gaps == no_scores).all():  # A trial that fails still has its settings.
        return True
    both = ~gaps & ~no_scores
    values, objective = column.values[both], scores.values[both]
    if len(values) < 10 or not np.ptp(values) or not np.ptp(objective):
        return False
    return bool(abs(spearmanr(values, objective)[0]) > 0.9)
