"""Export networks from PyTorch as people do, run each file through the loop, and ask PyTorch for the same.

Needs `pip install torch onnxscript`. Exits with 1 if a force differs by more than float32 rounding can.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

import hil
from controller.signals import ESTIMATE

TOLERANCE_N = 1e-5
UNITS = [0.01, 0.1, 0.005, 0.2]  # of the state, so that every input matters
HISTORY, MEMORY = 10, 16


class Plain(nn.Module):
    def __init__(self, frames=1):
        super().__init__()
        self.register_buffer("units", torch.tensor(UNITS * frames))
        self.layers = nn.Sequential(nn.Linear(4 * frames, 64), nn.Tanh(), nn.Linear(64, 1), nn.Tanh())

    def forward(self, state):
        return self.layers(state / self.units)


class WithHistory(Plain):
    def forward(self, states):
        return super().forward(states.flatten(1))


class ActorCritic(Plain):
    def forward(self, state):
        return super().forward(state), state.sum(1, keepdim=True), state.square().sum(1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(4, MEMORY), nn.Linear(MEMORY, 1)

    def forward(self, states, hidden, cell):
        seen, (hidden, cell) = self.lstm(states / torch.tensor(UNITS), (hidden, cell))
        return self.head(seen), hidden, cell


def windows(states):
    padded = torch.cat([torch.zeros(HISTORY - 1, 4), states])
    return padded.unfold(0, HISTORY, 1).transpose(1, 2)


def cases():
    """Each network, its example inputs, what follows the file's name, and its output over a run's states."""
    state, memory = torch.zeros(1, 4), [torch.zeros(1, 1, MEMORY) for _ in range(2)]
    return {
        "plain": (Plain(), [state], "", lambda net, x: net(x)),
        "no batch": (Plain(), [state[0]], "", lambda net, x: net(x)),
        "float64": (Plain().double(), [state.double()], "", lambda net, x: net(x.double())),
        "unit range": (Plain(), [state], "(scale_n=5)", lambda net, x: 5 * net(x)),
        "three outputs": (ActorCritic(), [state], "", lambda net, x: net(x)[0]),
        "history": (
            WithHistory(HISTORY),
            [torch.zeros(1, HISTORY, 4)],
            f"(history={HISTORY})",
            lambda net, x: net(windows(x)),
        ),
        "LSTM": (Recurrent(), [state[None], *memory], "", lambda net, x: net(x[:, None], *memory)[0]),
    }


def largest_difference_n(session, folder, network, example, settings, expected, dynamo):
    path = Path(folder, "exported.onnx")
    torch.onnx.export(network.eval(), tuple(example), path, dynamo=dynamo, verbose=False)
    run = session.run(
        policy=f"{path}{settings}", road="iso-c", duration_s=5, out=folder / "run", report=False
    )
    states = torch.tensor(np.column_stack([run[name] for name in ESTIMATE.names]), dtype=torch.float32)
    with torch.no_grad():
        expected_n = expected(network, states).numpy().ravel() * run["authority"]
    assert np.ptp(expected_n) > 0.01 and not run["policy_faults"].any()
    return np.abs(run["proposed_n"] - expected_n).max()


if __name__ == "__main__":
    torch.manual_seed(0)
    worst_n = 0.0
    with hil.Session("bench") as session:
        for name, case in cases().items():
            for exporter, dynamo in ("default", True), ("TorchScript", False):
                with tempfile.TemporaryDirectory() as scratch:
                    apart_n = largest_difference_n(session, Path(scratch), *case, dynamo)
                print(f"{name}, {exporter} exporter: {apart_n:.1e} N", flush=True)
                worst_n = max(worst_n, apart_n)
    sys.exit(int(worst_n > TOLERANCE_N))
