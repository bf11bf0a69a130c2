"""What a reader must know before trusting a run's figures, in the same words wherever they are shown."""

from controller.signals import OVERRIDES
from hil.runs.run import Run
from hil.views.charts import policy_title

INTERFERENCES = {
    "turned_off_s": "turned off",
    "withdrawn_s": "withdrawn",
    "held_back_s": "held back by its budget",
}


def interferences(run: Run) -> dict[str, float]:
    """For how many seconds of the road LQR drove in the policy's place, by cause."""
    time_s = run.summary["policy_time"] or {}
    return {cause: time_s[key] for key, cause in INTERFERENCES.items() if time_s.get(key)}


def title_of(run: Run) -> str:
    """The policy's name, which stands alone only if the whole ride was its own."""
    title = policy_title(run.info["policy"]["name"])
    return f"{title} (acted for {_acted(run)})" if interferences(run) else title


def not_its_own(run: Run) -> str | None:
    if not (causes := interferences(run)):
        return None
    why = " and ".join(f"{cause} for {seconds:g} s" for cause, seconds in causes.items())
    return f"The policy acted for {_acted(run)}, and was {why}. The figures are partly LQR's."


def overridden_ticks(run: Run) -> int:
    return sum(run.summary["verdicts"][verdict] for verdict in OVERRIDES)


def lqr_baseline_title(run: Run) -> str:
    return "Gated LQR" if run.info.get("lqr_baseline") == "gated" else "LQR alone"


def unseen(run: Run) -> str | None:
    gaps = run.summary["unseen"]
    if not gaps["ticks"]:
        return None
    longest_ms = 1000 * gaps["longest_gap"] / run.config.rate_hz
    return f"Limits were not seen on {gaps['ticks']:,} missed ticks; the longest gap was {longest_ms:g} ms."


def _acted(run: Run) -> str:
    time_s = run.summary["policy_time"]
    return f"{time_s['acted_s']:g} of {sum(time_s.values()):g} s"
