"""What a run or an experiment ends with."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil.cli import terminal
from hil.runs.folder import REPORT
from hil.runs.metrics import METRICS
from hil.views.caveats import UNSEEN_ON_A_RIG, not_its_own, title_of, uncalibrated, unseen, why_withdrawn
from hil.views.charts import SIGNALS, digits

if TYPE_CHECKING:
    from hil.runs.outcome import Spread
    from hil.runs.run import Run
    from hil.views.comparison import Comparison
    from hil.views.tradeoff import Tradeoff

# The few metrics that a terminal shows, and short names for the limits.
HEADLINES = {
    key: METRICS[key]
    for key in (
        "rms_body_accel_mps2",
        "peak_body_accel_mps2",
        "rms_tyre_load_n",
        "peak_travel_m",
        "rms_force_n",
    )
}
LIMITS = {"travel_m": "travel", "body_accel_mps2": "accel", "tyre_m": "tyre", "force_n": "force"}


def show_experiment(result: "Comparison", as_json: bool) -> None:
    if as_json:
        terminal.print_json({"folder": result.folder, **result.facts()})
    else:
        show_means(result)
        terminal.say(f"Saved in {result.folder}")
    for caution in result.cautions():
        terminal.note(caution, "yellow" if result.ok else "bold red")


def show_means(result: "Comparison") -> None:
    for heading, *rows in result.tables() if result.rounds else ():
        terminal.out.print(terminal.table(*heading, rows=rows), "")
    terminal.say(result.caption())


def show_sweep(tradeoff: "Tradeoff", folder: Path, facts: dict[str, Any] | None) -> None:
    """As JSON, beside `facts`, if there are any."""
    from hil.views.tradeoff import PLOT

    if facts:
        terminal.print_json({"folder": folder, **facts, "sweep": tradeoff.facts()})
    else:
        heading, *rows = tradeoff.table()
        terminal.say(tradeoff.policy, "bold")
        terminal.out.print(terminal.table(*heading, rows=rows), "")
        terminal.say(tradeoff.caption)
        _fact("Saved in", str(folder))
        _fact("Plot", str(folder / PLOT))
    for note in tradeoff.notes:
        terminal.note(note, "yellow")


def show_run(run: "Run", as_json: bool) -> None:
    outcome = run.outcome
    if as_json:
        asked = run.trial.model_dump(include={"rig", "gated", "notes"})
        terminal.print_json({"folder": run.folder, **run.summary, **asked})
    else:
        _show_ride(run)
        _show_facts(run)
    if outcome.policy_faults:
        terminal.note(
            f"The policy failed and was withdrawn, with the gate on: {outcome.policy_error}", "yellow"
        )
    elif why := why_withdrawn(run):
        terminal.note(f"The policy was withdrawn, with the gate on. {why}", "yellow")
    if outcome.broke_limit:
        broken = (LIMITS[name] for name, limit in outcome.limits.items() if limit.margin < 0)
        terminal.note(f"Limit broken: {', '.join(broken)}", "bold red")
    if outcome.fault:
        terminal.note(f"Fault at {outcome.duration_s:.3f} s: {outcome.fault}", "bold red")
    _show_home_mark(run)


def show_trial(run: "Run") -> None:
    """One line for a trial of the lab, whose page has the rest."""
    outcome = run.outcome
    how = f"fault: {outcome.fault}" if outcome.fault else outcome.ended
    how += ", and a limit was broken" * outcome.broke_limit
    terminal.say(
        f"{run.folder.name}  {title_of(run)} on {run.trial.road.name}: {how}", None if run.ok else "red"
    )
    _show_home_mark(run)


def _show_home_mark(run: "Run") -> None:
    if run.outcome.fault and run.trial.hardware:
        terminal.note("Before the next run, move the road plate back to its home mark.", None)


def _show_ride(run: "Run") -> None:
    outcome = run.outcome
    title, source = title_of(run), outcome.source
    rig = f" on the {run.trial.rig} rig" if run.trial.rig else ""
    stopped = ", stopped early" if outcome.ended == "stopped" else ""
    terminal.say(
        f"{title} on {run.trial.road.name}: {outcome.duration_s:g} s, {source}{rig}{stopped}", "bold"
    )
    if rides := outcome.ride:
        table = terminal.table("", f"This run\n{source}", "LQR alone\nsimulated", "Passive\nsimulated")
        for key, (name, unit, factor) in HEADLINES.items():
            figures = (digits(rides[each][key] * factor) for each in ("this", "lqr", "passive"))
            table.add_row(f"{name}, {unit}", *figures)
        terminal.out.print(table, "")


def _show_facts(run: "Run") -> None:
    outcome = run.outcome
    timing, certificate = outcome.timing, outcome.certificate
    margins = (
        f"{name} {outcome.limits[key].margin * SIGNALS[key].factor:.3g} {SIGNALS[key].unit}"
        for key, name in LIMITS.items()
    )
    _fact("Margins", ", ".join(margins))
    for caveat in filter(None, [unseen(run), uncalibrated(run)]):
        _fact("", caveat, "yellow")
    if shared := not_its_own(run):
        _fact("Policy", shared, "yellow")
    _fact("Verdicts", ", ".join(f"{name} {count}" for name, count in outcome.verdicts.items() if count))
    if budget_n := run.config.budget.force_rms_n:
        _fact("Budget", f"{budget_n:g} N RMS; the policy was held back on {outcome.over_budget_ticks} ticks")
    if timing.compute_us:
        _fact("Tick time", _spread(timing.compute_us))
    if late_us := timing.late_us:
        priority = "" if timing.priority else ", no real-time priority"
        _fact("Lateness", f"{_spread(late_us)}; {timing.missed_ticks} ticks missed{priority}")
        if run.simulated and late_us.max > run.trial.setup.watchdog_s * 1e6:
            _fact("", "the simulation waited out a stall that would have tripped a rig's watchdog", "yellow")
    if certificate.held:
        _fact("Guarantee", "its assumptions held", "green")
        if not run.simulated:
            _fact("", UNSEEN_ON_A_RIG)
    else:
        unharmed = f"no limit was {'seen ' if unseen(run) else ''}broken, but " if run.ok else ""
        _fact("Guarantee", f"{unharmed}the certificate did not hold:", "yellow")
        for reason in certificate.reasons:
            _fact("", reason, "yellow")
    _fact("Saved in", str(run.folder))
    _fact("Report", str(run.folder / REPORT))


def _fact(title: str, text: str, style: str | None = None) -> None:
    terminal.say(f"{title:11}{text}", style)


def _spread(time_us: "Spread") -> str:
    return f"median {time_us.median:.0f} µs, 99 % under {time_us.p99:.0f} µs, worst {time_us.max:.0f} µs"
