"""When PBT acts. Comparing often favours whatever pays at once, such as a lower rate, and the population stalls."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from tui_hpt.config.methods.pbt import PbtConfig
from tui_hpt.journal.members import Member, Members
from tui_hpt.methods.budget import Budget


@dataclass
class Timing:
    config: PbtConfig
    budget: Budget
    grace: int

    def is_restart(self, at: int) -> bool:
        """Whether the best score has just stood still for another `restart_after` evaluations."""
        stalled, wait = self.budget.evaluations_since_best(at), self.config.restart_after
        return wait > 0 and stalled > 0 and stalled % wait == 0

    def is_comparison(self, at: int) -> bool:
        """`spacing` skips evaluations, but not once half of the patience is gone, or the run might end before any."""
        budget, spacing = self.budget, self.config.spacing
        if not spacing or 0 < budget.patience <= 2 * budget.evaluations_since_best(at) * budget.interval:
            return True
        return at // budget.interval in _spaced(math.ceil(budget.limit / budget.interval), spacing)

    def is_in_grace(self, members: Members, member: Member) -> bool:
        """Whether it is a copy that has not been scored often enough with its present values to lose again."""
        if not member.replaced:
            return False
        grace = max(self.grace, self.config.restart_after if member.replaced.reason == "restart" else 0)
        configs = members.history["config"]
        return sum(configs[row] == member.config for row in islice(members.line(member.weights.row), grace)) < grace


@lru_cache(maxsize=1)
def _spaced(evaluations: int, share: float) -> set[int]:
    """The first evaluation, and then each that lies this share of the remaining ones further on."""
    chosen, number = set(), 1
    while number < evaluations:
        chosen.add(number)
        number += math.ceil(share * (evaluations - number))
    return chosen
