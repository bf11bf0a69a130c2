"""A policy with `latency_s`, in a process of its own. Questions and answers pass through shared memory."""

import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.policies.base import Answer, Policy
from controller.policies.loading import PolicySource, load_policy
from hil.drivers.base import Driver
from hil.host import processes, system
from hil.loop.channel import TEXT_BYTES
from hil.loop.replies import READY
from hil.loop.trial import ReadyTrial

POLL_S = 1e-4
HUNG_S = 5.0  # a simulation that runs flat out waits so long for an answer
CLOSING_S = 2.0


class Desk:
    """A ring of questions and one of answers. Each side fills in a slot, and only then counts it."""

    def __init__(self, memory: system.SharedMemory, layout: np.dtype[Any]) -> None:
        self._sent = memory, layout
        shared = np.frombuffer(memory.map(), layout)
        self.asked, self.answered, self.error = shared["asked"], shared["answered"], shared["error"]
        self.inputs, self.values = shared["inputs"][0], shared["values"][0]
        self.force_n, self.own = shared["force_n"][0], shared["own"][0]
        self.slots = len(self.force_n)

    @staticmethod
    def layout(policy: Policy, slots: int) -> np.dtype[Any]:
        return np.dtype(
            [
                ("asked", np.int64),
                ("answered", np.int64),
                ("error", f"S{TEXT_BYTES}"),
                ("inputs", float, (slots, 1, len(policy.inputs))),
                ("values", float, (slots, len(policy.parameters))),  # NaN leaves a parameter as it is
                ("force_n", float, (slots, 1)),
                ("own", float, (slots, 1, len(policy.signals))),
            ]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Desk, self._sent


class Beside(Policy):
    """Stands in for the trial's policy. It waits for an answer only where the station's clock does."""

    def __init__(self, trial: ReadyTrial, driver: Driver, on_late: Callable[[], None]) -> None:
        facts, self._paced, self._on_late = trial.policy, trial.realtime, on_late
        self.name, self.inputs, self.output = facts.name, facts.inputs, facts.output
        self.rate_hz, self.latency_s, self.signals = facts.rate_hz, facts.latency_s, facts.signals
        self.parameters, self.own = facts.ranges, np.zeros((1, len(facts.signals)))
        self._changed = np.full(len(self.parameters), np.nan)
        self._driver, self._asked, self._given_up = driver, 0, False
        layout = Desk.layout(self, math.ceil(self.latency_s * (self.rate_hz or trial.config.rate_hz)) + 2)
        with ExitStack() as stack:
            memory = stack.enter_context(system.SharedMemory.create(layout.itemsize))
            self._desk, self._child = Desk(memory, layout), processes.Child(__name__, [memory])
            stack.enter_context(self._child).send(
                (self._desk, trial.policy_source, trial.config, self._paced)
            )
            if (answer := self._child.reply()) != READY:
                raise InputError(
                    answer or f"the process of the policy {self.name} died while it was starting"
                )
            self._held = stack.pop_all()

    def propose(self, inputs: Floats) -> Floats:
        return self.ask(inputs)().force_n

    def ask(self, inputs: Floats) -> Callable[[], Answer]:
        desk, slot = self._desk, self._asked % self._desk.slots
        desk.inputs[slot], desk.values[slot] = inputs, self._changed
        self._changed[:] = np.nan
        desk.asked[0] = self._asked = self._asked + 1
        return partial(self._collect, self._asked, time.perf_counter())

    def change(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._changed[[*self.parameters].index(name)] = value

    def close(self) -> None:
        if self._given_up and self._desk.answered[0] < self._asked:  # it may be too stuck to end by itself
            self._child.kill()
        self._held.close()

    def _collect(self, number: int, asked_s: float) -> Answer:
        desk, slot = self._desk, (number - 1) % self._desk.slots
        if (not self._paced or self._driver.lock_step) and not self._given_up:
            deadline_s = asked_s + self.latency_s if self._paced else time.perf_counter() + HUNG_S
            while desk.answered[0] < number and self._child.alive and time.perf_counter() < deadline_s:
                time.sleep(POLL_S)
        if not self._given_up and desk.answered[0] < number:
            self._given_up, self.last_error = True, self._why_no_answer()
            self._on_late()
        if self._given_up:
            return Answer(np.full(1, np.nan), self.own)
        if not math.isfinite(desk.force_n.item(slot)):
            self.last_error = desk.error[0].decode(errors="replace") or None
        self.own[:] = desk.own[slot]
        return Answer(desk.force_n[slot], self.own)

    def _why_no_answer(self) -> str:
        if not self._child.alive:
            return f"its process died, with status {self._child.process.returncode}"
        if self._paced:
            return f"its answer was not ready after its latency_s of {self.latency_s:g} s; raise that"
        return f"it hung for {HUNG_S:g} s"


def _start(source: PolicySource, config: Config, paced: bool) -> Policy:
    policy = load_policy(source, config)
    assert policy
    policy.reset(slice(None))
    if paced:  # a first call is often a slow one
        policy.propose_into(np.zeros(1), np.zeros((1, len(policy.inputs))))
        policy.reset(slice(None))
    return policy


def _answer(desk: Desk, policy: Policy) -> None:
    slot = desk.answered[0] % desk.slots
    values = zip(policy.parameters, desk.values[slot].tolist(), strict=True)
    policy.change({name: value for name, value in values if not math.isnan(value)})
    policy.propose_into(desk.force_n[slot], desk.inputs[slot].copy())
    desk.own[slot] = policy.own
    if policy.last_error and not desk.error[0]:
        desk.error[0] = policy.last_error.encode(errors="replace")
    desk.answered[0] += 1


def main() -> None:
    over = threading.Event()

    def hung_up() -> None:
        over.set()
        time.sleep(CLOSING_S)
        os._exit(1)

    processes.on_hang_up(hung_up)
    try:
        desk, *work = processes.receive()
        policy = _start(*work)
    except Exception as error:
        processes.reply(
            str(error) if isinstance(error, InputError) else f"the policy cannot start: {error!r}"
        )
        return
    processes.reply(READY)
    with closing(policy):
        while not over.is_set():
            if desk.answered[0] < desk.asked[0]:
                _answer(desk, policy)
            else:
                time.sleep(POLL_S)


if __name__ == "__main__":
    main()
    processes.leave()
