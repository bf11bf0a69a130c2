"""What the loop's and the recorder's processes answer, unless it is an error."""

from typing import NamedTuple

from controller.errors import InputError

READY, SAVED = "ready", "saved"


class Ended(NamedTuple):
    """The loop's last word on a trial."""

    reusable: bool  # nothing of this trial is left in its process
    refusal: InputError | None = None
    late_ticks: int = 0
