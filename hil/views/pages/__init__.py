"""The report and the live page, each rendered as one file that asks nothing of the network."""

import base64
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from hil.views.charts import LIMIT_REACH, VERDICT_COLOURS


def render(template: str, **context: Any) -> bytes:
    """Everything in `context` is escaped, so a user's text stays text."""
    return _pages().get_template(template).render(context).encode(errors="replace")


@cache  # compiling a template takes longer than a short trial
def _pages() -> Environment:
    pages = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"default": _jsonable}
    pages.globals.update(limit_reach=LIMIT_REACH, verdict_colours=VERDICT_COLOURS)
    return pages


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # half the size of digits, quicker to write, and it carries NaN
        return base64.b64encode(value.astype("<f4").data).decode()
    return vars(value)
