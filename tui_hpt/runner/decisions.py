"""Do to the population what the method has decided."""

import itertools
from collections.abc import Iterable

from tui_hpt.engine.population import Member
from tui_hpt.journal import events as ev
from tui_hpt.runner.assembly import Assembly


def apply(decisions: Iterable[ev.Decision], parts: Assembly) -> None:
    population, roster = parts.population, parts.method.state.members
    for _, group in itertools.groupby(decisions, type):
        alike = list(group)
        # Additions are checked as a whole, and a round's copies all read the population as it stood before it.
        if added := [one for one in alike if isinstance(one, ev.Add)]:
            population.add([Member(one.member, one.params, one.seed, one.data_seed) for one in added])
        if copies := [one for one in alike if isinstance(one, ev.Replace)]:
            population.copy({one.member: (one.donor, roster[one.member].params) for one in copies})
        for event in alike:
            if isinstance(event, ev.Retune):
                for member in event.members:
                    population.retune(member, roster[member].params)
            elif isinstance(event, ev.Drop):
                population.drop(event.member)
