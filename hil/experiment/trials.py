"""Several controllers on the same roads, in interleaved trials."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from controller.config import Config
from controller.errors import InputError
from controller.policies.base import PolicyOutput, checked_output, require_one_total
from hil.drivers.base import DriverError
from hil.runs import folder as files
from hil.session.arguments import Arguments, with_budget
from hil.session.operator import Operator, Stopped
from hil.session.preflight import try_policy
from hil.session.session import Session
from hil.views.comparison import Comparison, Score
from hil.views.live import Page


def run_experiment(
    config: str | Path | Config = "bench",
    *,
    compare: Sequence[Any] = (...,),
    repeat: int = 1,
    **arguments: Unpack[Arguments],
) -> Comparison:
    """Run each policy in `compare` once a round, for `repeat` rounds, and save the comparison in `out`.

    The trials of a round share a seed, and so a road. Each round starts one policy further on, so that a rig
    that warms up favours none. A trial that does not complete ends the experiment. The other arguments
    are those of `hil.run`, which lets a rig settle at the end of each trial and checks that at the next.
    """
    if repeat < 1 or not compare:
        raise InputError("an experiment needs at least one policy and one round")
    if "policy" in arguments:
        raise InputError("an experiment takes its policies from `compare`")
    out, seed, yes = arguments.pop("out", None), arguments.pop("seed", 0), arguments.pop("yes", False)
    operator = arguments["operator"] = arguments.get("operator") or Operator()
    rig, gated = arguments.get("rig"), arguments.get("gated", True)
    files.require_unused(out)
    with Session(config, **arguments) as session:
        output = checked_output(arguments.get("policy_output", "adjustment"))
        names = _names(with_budget(config, arguments.get("budget_n")), compare, output, operator)
        order = [(turn, (turn + place) % len(names)) for turn in range(repeat) for place in range(len(names))]
        page = session.page() if arguments.get("live") else None
        if page:
            page.tell(planned=len(order))
        operator.tell("The trials follow one another by themselves, until one faults or is stopped.")
        with (
            files.owning_new(out, "experiment") as folder,
            _saved(Comparison(folder, names, rig and rig.lower(), gated), operator, page) as result,
        ):
            for number, (turn, index) in enumerate(order, start=1):
                operator.tell(f"Trial {number} of {len(order)}: {names[index]}")
                run = session.run(
                    policy=compare[index],
                    seed=seed + turn,
                    out=folder / f"trial-{number:0{len(str(len(order)))}}",
                    yes=yes or number > 1,  # the operator's word covers the whole experiment
                )
                if compare[index] is ...:  # on an uncertified rig, that is not the config's after all
                    names[index] = run.trial.policy.name
                result.trials.append(Score.of(run, names[index], turn + 1))
                if run.outcome.ended != "completed":
                    result.cut_short = f"trial {number}: {run.outcome.fault or 'stopped by the operator'}"
                    break
    return result


@contextmanager
def _saved(result: Comparison, operator: Operator, page: Page | None) -> Iterator[Comparison]:
    """Keep the trials so far, however the block ends. After the first, a refusal only ends it early."""
    try:
        yield result
    except (InputError, DriverError, KeyboardInterrupt) as error:
        result.stopped = isinstance(error, Stopped)
        result.cut_short = f"trial {len(result.trials) + 1}: {str(error) or 'interrupted by Ctrl-C'}"
        if result.trials and isinstance(error, KeyboardInterrupt):
            operator.tell(f"Interrupted. The trials so far are saved in {result.folder}")
        if not result.trials or isinstance(error, KeyboardInterrupt):
            raise
    finally:
        if result.trials:
            result.save()
        if page:
            page.tell(cut_short=result.cut_short, folder=str(result.folder), report=_report(result))


def _report(result: Comparison) -> str | None:
    """Of all its trials, for the page to link to."""
    from hil.views.loading import load_run
    from hil.views.reports.report import write_report

    if not result.trials:
        return None
    path = result.folder / files.REPORT
    write_report([load_run(result.folder / trial.folder) for trial in result.trials], path)
    return str(path)


def _names(config: Config, policies: Sequence[Any], output: PolicyOutput, operator: Operator) -> list[str]:
    """Tries every policy, so that a misspelt or broken one is refused before anything moves."""
    names, loaded = [], []
    for policy in policies:
        if policy is ...:
            names.append(Path(config.policy or "none").name)
            continue
        supervisor = try_policy(config, policy, operator)
        loaded.append(supervisor.policy)
        if supervisor.policy is None:
            names.append("passive" if supervisor.passive else "none")
        else:
            name = str(policy) if isinstance(policy, str | Path) else supervisor.policy.name
            names.append(supervisor.policy.titled(name))
    require_one_total(loaded, output)
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is to be compared twice; name each policy once, and use --repeat")
    return names
