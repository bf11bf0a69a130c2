"""One line of a check's report."""

from dataclasses import dataclass, field
from typing import Literal

# Keys of the station file, as in `wiring.travel.channel`, each with its right value where that is known.
Changes = dict[str, float | None]


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    changes: Changes = field(default_factory=dict)


def passed(findings: list[Finding]) -> bool:
    return all(finding.status != "failed" for finding in findings)
