"""The loop's process. It starts before its first trial is known, so that its imports overlap the parent's."""

import gc
import os
import sys
import threading
import time

from controller.errors import InputError
from hil.host import processes, system
from hil.loop.channel import Channel
from hil.loop.replies import READY, Ended

# Jounce's own dependencies that load only once a trial needs them.
LATE_IMPORTS = {"daqp", "onnx", "onnxruntime", "osqp", "quanser", "scipy", "serial"}


def main() -> None:
    channel: Channel | None = None

    def orphaned() -> None:
        if channel:
            channel.abort("the main process was killed")
        time.sleep(processes.PATIENCE_S)
        os._exit(1)  # the policy must have hung, and nobody is left to end us

    with system.no_garbage_collection():
        import controller
        from hil.loop.control import Loop, cause

        # Any gate loads the compiled code of all. The first time ever, that compiles it beside the parent's.
        controller.load("bench", None, known_road=True)
    processes.on_hang_up(orphaned)
    our_packages, our_threads = _packages() | LATE_IMPORTS, set(threading.enumerate())
    gc.freeze()  # what the imports made would take each later collection a tenth of a second
    while True:
        try:
            if not (work := processes.receive()):
                return
            trial, channel, parent_pid = work
            loop = Loop(trial, channel, parent_pid)
        except Exception as error:  # on Windows and in a notebook, nobody would see a traceback from here
            processes.reply(
                error if isinstance(error, InputError) else f"the loop cannot start: {cause(error)}"
            )
            return
        processes.reply(READY)
        loop.run()
        # Neither a module nor a thread can be taken out again, so the next trial then gets a new process.
        reusable = _packages() <= our_packages and set(threading.enumerate()) <= our_threads
        processes.reply(Ended(reusable, loop.refusal, loop.late_ticks))
        del work, trial, loop
        gc.collect()


def _packages() -> set[str]:
    """All that have been imported from files, but for Python's own."""
    modules = sys.modules.copy().items()
    names = {name.partition(".")[0] for name, module in modules if getattr(module, "__spec__", None)}
    return names - sys.stdlib_module_names


main()
processes.leave()
