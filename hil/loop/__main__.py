"""The loop's process. It starts before its job is known, so that its imports overlap the parent's."""

import os
import time

from controller.errors import InputError
from hil.host import processes
from hil.loop.control import Loop, cause
from hil.loop.job import Job


def main() -> None:
    def orphaned() -> None:
        job.channel.abort("the main process was killed")
        time.sleep(processes.PATIENCE_S)
        os._exit(1)  # the policy must have hung, and nobody is left to end us

    try:
        job: Job = processes.receive()
        processes.on_hang_up(orphaned)
        loop = Loop(job)
    except Exception as error:  # on Windows and in a notebook, nobody would see a traceback from here
        processes.reply(error if isinstance(error, InputError) else f"the loop cannot start: {cause(error)}")
        return
    processes.reply("ready")
    loop.run()
    processes.reply((loop.refusal, loop.late_ticks))


main()
processes.leave()
