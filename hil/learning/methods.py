"""The ways to train. The command line lists them without loading a numerical library."""

from enum import StrEnum


class Method(StrEnum):
    DESCENT = "descent"
    DDPG = "ddpg"
    DDPG_SAFE = "ddpg-safe"
    DDPG_COMBINED = "ddpg-combined"
    SAUTE = "saute"
