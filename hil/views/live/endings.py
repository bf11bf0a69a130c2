"""How a trial ended, whether the motors are off, and what to do next, as soon as the loop has stopped."""

from typing import Any

from hil.views.live.feed import Feed

LATER_CAUSES = "; after that, "
HOME_MARK = "Before the next trial, move the road plate back to its home mark."
# What a driver's complaint means to the person at the rig, and what they can do about it.
PLAINLY = {
    "was unplugged or has gone": "The link to the rig was lost. Check its cable and its power.",
    "no reading from the bridge": "The rig stopped answering. Check its cable and its power.",
    "no bridge answers": "The rig does not answer. Check its cable and its power.",
    "Check --port": "The rig's port cannot be opened. Check its cable, and that no other program uses it.",
}


def ending_of(feed: Feed) -> dict[str, Any]:
    """`detail` is the fault as the run records it, where that says more than the lines."""
    time_s = feed.scopes.last(0)["tick"].max(initial=0) * feed.trial.config.tick_s
    lines, detail = [alert["text"] for _, alert in feed.alerts.values()], None
    tones = {alert["tone"] for _, alert in feed.alerts.values()}
    if feed.fault:
        first = feed.fault.partition(LATER_CAUSES)[0]
        plain = next((words for sign, words in PLAINLY.items() if sign in first), None)
        lines.append(plain or f"{first[0].upper()}{first[1:]}.")
        detail = feed.fault if plain or first != feed.fault else None
        tone, headline = "bad", f"Cut short by a fault at {time_s:.1f} s" if feed.rows else "It did not start"
    elif not feed.rows:
        tone, headline = "neutral", "Stopped before it began"
    else:
        tone, headline = "good", "Stopped early" if feed.stopped else "Completed"
        if "bad" in tones:
            tone, headline = "bad", f"{headline}, but a limit was broken"
        elif tones:
            what = "the policy was withdrawn" if feed.trial.policy.output else "with a warning"
            tone, headline = "doubtful", f"{headline}, but {what}"
    return {
        "number": feed.setting["number"] if feed.rows else None,
        "title": feed.setting["title"],
        "tone": tone,
        "headline": headline,
        "lines": lines,
        "motors": _motors(feed),
        "detail": detail,
    }


def _motors(feed: Feed) -> str:
    if not feed.powered:
        return "The motors stayed off: nothing moved, and nothing was recorded."
    if not feed.trial.hardware:
        return "The simulated motors are off."
    if not feed.fault:
        return "The motors are off, and the road plate is at home."
    return (
        "The motors are off: if Jounce could not reach them, the rig's watchdog cut them within "
        f"{1000 * feed.trial.setup.watchdog_s:g} ms. See that nothing moves before you reach in. {HOME_MARK}"
    )
