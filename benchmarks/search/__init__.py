"""The search against other tuners, on public learning curves and on real trainings."""

from benchmarks.search.clock import by_the_clock
from benchmarks.search.compute import against_cqr, eight_workers, one_worker, scripts
from benchmarks.search.overhead import busy_share, suggestion
from benchmarks.search.samplers import conditions, one_score_gp, one_score_tpe, two_objectives

BENCHES = [
    one_worker,
    against_cqr,
    scripts,
    eight_workers,
    busy_share,
    one_score_tpe,
    one_score_gp,
    conditions,
    two_objectives,
    by_the_clock,
    suggestion,
]
