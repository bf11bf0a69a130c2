"""The loop's process. It starts before its job is known, so that its imports overlap the parent's."""

import os
import time

from controller.errors import InputError
from hil import processes
from hil.loop.control import Loop
from hil.loop.job import Job


def main() -> None:
    job: Job = processes.receive()

    def orphaned() -> None:
        job.channel.abort("the main process was killed")
        time.sleep(processes.PATIENCE_S)
        os._exit(1)  # the policy must have hung, and nobody is left to end us

    processes.on_hang_up(orphaned)
    try:
        loop = Loop(job)
    except InputError as error:
        processes.reply(error)
        return
    processes.reply("ready")
    loop.run()
    processes.reply(loop.refusal)


main()
processes.leave()
