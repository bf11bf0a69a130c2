"""The table that a run ends with."""

from typing import TYPE_CHECKING, Any

from hil.cli import terminal
from hil.reports.charts import policy_title

if TYPE_CHECKING:
    from hil.runs import Run

# Title, key and the factor from SI units.
RIDE_ROWS = (
    ("RMS body accel, m/s²", "rms_body_accel_mps2", 1),
    ("Peak body accel, m/s²", "peak_body_accel_mps2", 1),
    ("Peak travel, mm", "peak_travel_m", 1e3),
    ("Peak tyre deflection, mm", "peak_tyre_m", 1e3),
    ("RMS force, N", "rms_force_n", 1),
)
MARGINS = {
    "travel_m": ("travel", 1e3, "mm"),
    "body_accel_mps2": ("accel", 1, "m/s²"),
    "tyre_m": ("tyre", 1e3, "mm"),
    "force_n": ("force", 1, "N"),
}


def show_run(run: "Run", as_json: bool) -> bool:
    """Print the run's answer. Did it end well?"""
    summary = run.summary
    if as_json:
        terminal.print_json({"folder": run.folder, **summary, "notes": run.info["notes"]})
    else:
        _show_ride(run, summary)
        _show_facts(run, summary)
    if summary["policy_faults"]:
        terminal.note(
            f"The policy failed and was withdrawn, with the gate on: {summary['policy_error']}", "yellow"
        )
    if summary["broke_limit"]:
        broken = (MARGINS[name][0] for name, limit in summary["limits"].items() if limit["margin"] < 0)
        terminal.note(f"Limit broken: {', '.join(broken)}", "bold red")
    if summary["fault"]:
        terminal.note(f"Fault at {summary['duration_s']:.3f} s: {summary['fault']}", "bold red")
        if run.info["hardware"]:
            terminal.note("Before the next run, move the road plate back to its home mark.", None)
    return run.ok


def _show_ride(run: "Run", summary: dict[str, Any]) -> None:
    policy, source = run.info["policy"], summary["source"]
    title = policy_title(policy["name"])
    stopped = ", stopped early" if summary["ended"] == "stopped" else ""
    terminal.say(
        f"{title} on {run.info['road']['name']}: {summary['duration_s']:g} s, {source}{stopped}", "bold"
    )
    if rides := summary["ride"]:
        table = terminal.table("", f"This run\n{source}", "LQR alone\nsimulated", "Passive\nsimulated")
        for name, key, factor in RIDE_ROWS:
            table.add_row(name, *(f"{rides[each][key] * factor:#.3g}" for each in ("this", "lqr", "passive")))
        terminal.out.print(table)
        terminal.say("")


def _show_facts(run: "Run", summary: dict[str, Any]) -> None:
    timing, certificate = summary["timing"], summary["certificate"]
    margins = (
        f"{name} {summary['limits'][key]['margin'] * factor:.3g} {unit}"
        for key, (name, factor, unit) in MARGINS.items()
    )
    _fact("Margins", ", ".join(margins))
    _fact("Verdicts", ", ".join(f"{name} {count}" for name, count in summary["verdicts"].items() if count))
    if budget_n := run.config.budget.force_rms_n:
        _fact(
            "Budget", f"{budget_n:g} N RMS; the policy was held back on {summary['over_budget_ticks']} ticks"
        )
    _fact("Tick time", _spread(timing["compute_us"]))
    if late_us := timing["late_us"]:
        priority = "" if timing["priority"] else ", no real-time priority"
        _fact("Lateness", f"{_spread(late_us)}; {timing['missed_ticks']} ticks missed{priority}")
        if run.simulated and late_us["max"] > run.info["watchdog_s"] * 1e6:
            _fact("", "the simulation waited out a stall that would have tripped a rig's watchdog", "yellow")
    if certificate["held"]:
        _fact("Guarantee", "its assumptions held", "green")
    else:
        unharmed = "no limit was broken, but " if run.ok else ""
        _fact("Guarantee", f"{unharmed}the certificate did not hold:", "yellow")
        for reason in certificate["reasons"]:
            _fact("", reason, "yellow")
    _fact("Saved in", str(run.folder))


def _fact(title: str, text: str, style: str | None = None) -> None:
    terminal.say(f"{title:11}{text}", style)


def _spread(microseconds: dict[str, float]) -> str:
    return "median {median:.0f} µs, 99 % under {p99:.0f} µs, worst {max:.0f} µs".format(**microseconds)
