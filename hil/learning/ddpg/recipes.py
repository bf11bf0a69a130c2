"""The agents that Jounce trains: what each sees, how far it may push, and how it is tuned."""

from dataclasses import dataclass

from controller.model import STATES
from hil.learning import Method, rig
from hil.learning.ddpg.agent import Tuning
from hil.learning.environment import force_limit_n
from hil.learning.saute import SAFETY_INPUTS
from hil.learning.settings import Settings


@dataclass(frozen=True)
class Recipe:
    name: str
    action_share: float  # of the force limit
    effort_weight: float  # α
    tuning: Tuning
    episodes: int
    observed: tuple[str, ...] = STATES
    budgeted: bool = False

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.observed + SAFETY_INPUTS * self.budgeted

    def action_n(self, settings: Settings) -> float:
        return settings.action_n or self.action_share * force_limit_n(settings.config)


OPT = Recipe("opt", 0.2, 0.2, Tuning(), 100)
SAFE = Recipe("safe", 0.1, 0.5, Tuning(), 100, observed=(*STATES, "jump"))
# Exploring spends the budget too, so there is less of it; and G is on the scale of the exhausted reward.
SAUTE = Recipe("saute", 0.1, 0.2, Tuning(penalty=1.5, noise=0.1), 300, budgeted=True)
# Half the range of the paper's opt agent, and half its noise: the motor and the plates are real.
RIG = Recipe("rig", 0.1, 0.2, Tuning(noise=0.1), rig.EPISODES)

RECIPES = {
    Method.DDPG: [OPT],
    Method.DDPG_SAFE: [SAFE],
    Method.DDPG_COMBINED: [OPT, SAFE],
    Method.SAUTE: [SAUTE],
}
