"""Several controllers on the same roads, in interleaved trials."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import controller
import hil
from controller.config import Config, load_config
from controller.errors import InputError
from controller.policies.base import require_one_total
from hil.drivers.base import DriverError
from hil.experiment.comparison import Comparison, Trial
from hil.host.processes import copy_as_sent
from hil.runs import folder as files
from hil.session.operator import Operator
from hil.views.live import Address


def run_experiment(
    config: str | Path | Config = "bench",
    *,
    compare: Sequence[Any] = (...,),
    repeat: int = 1,
    seed: int = 0,
    out: str | Path | None = None,
    yes: bool = False,
    live: bool = False,
    operator: Operator | None = None,
    **settings: Any,
) -> Comparison:
    """Run each policy in `compare` once a round, for `repeat` rounds, and save the comparison in `out`.

    The trials of a round share a seed, and so a road. Each round starts one policy further on, so that a rig
    that warms up favours none. A trial that does not complete ends the experiment. The other arguments
    are those of `hil.run`, which lets a rig settle at the end of each trial and checks that at the next.
    """
    if repeat < 1 or not compare:
        raise InputError("an experiment needs at least one policy and one round")
    operator = operator or Operator()
    files.require_unused(out)
    names = _names(config, compare, operator, settings)
    order = [(turn, (turn + place) % len(names)) for turn in range(repeat) for place in range(len(names))]
    owned = ExitStack()
    result = Comparison(owned.enter_context(files.owning_new(out, "experiment")), names)
    address = live and Address(lasting=True)
    operator.tell("The trials follow one another by themselves, until one faults or is stopped.")
    try:
        for number, (turn, index) in enumerate(order, start=1):
            operator.tell(f"Trial {number} of {len(order)}: {names[index]}")
            run = hil.run(
                config,
                policy=compare[index],
                seed=seed + turn,
                out=result.folder / f"trial-{number:0{len(str(len(order)))}}",
                yes=yes or number > 1,  # the operator's word covers the whole experiment
                live=address,
                operator=operator,
                **settings,
            )
            if compare[index] is ...:  # on an uncertified rig, that is not the config's after all
                names[index] = run.info["policy"]["name"]
            result.trials.append(Trial.of(run, names[index], turn + 1))
            if run.summary["ended"] != "completed":
                result.cut_short = f"trial {number}: {run.summary['fault'] or 'stopped by the operator'}"
                break
    except (InputError, DriverError, KeyboardInterrupt) as error:
        result.cut_short = f"trial {len(result.trials) + 1}: {str(error) or 'interrupted by Ctrl-C'}"
        if result.trials and isinstance(error, KeyboardInterrupt):
            operator.tell(f"Interrupted. The trials so far are saved in {result.folder}")
        if not result.trials or isinstance(error, KeyboardInterrupt):
            raise
    finally:
        with owned:
            if result.trials:
                result.save()
    return result


def _names(
    config: str | Path | Config, policies: Sequence[Any], operator: Operator, settings: dict[str, Any]
) -> list[str]:
    """Tries every policy, so that a misspelt or broken one is refused before anything moves."""
    budget_n, names, loaded = settings.get("budget_n"), [], []
    config = load_config(config, **({} if budget_n is None else {"budget": {"force_rms_n": budget_n}}))
    for policy in policies:
        if policy is ...:
            names.append(Path(config.policy or "none").name)
            continue
        with operator.progress() as progress:
            supervisor = controller.load(config, copy_as_sent(policy), progress=progress)
        supervisor.require_working_policy()
        loaded.append(supervisor.policy)
        if supervisor.policy is None:
            names.append("passive" if supervisor.passive else "none")
        else:
            names.append(str(policy) if isinstance(policy, str | Path) else supervisor.policy.name)
    require_one_total(loaded, settings.get("policy_output", "adjustment"))
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is to be compared twice; name each policy once, and use --repeat")
    return names
