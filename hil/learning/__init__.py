"""Making policies, which needs `jounce[train]`, and comparing them, which does not.

`training` does what `settings` says, by `descent`, `ddpg` or `model_based`, and ends in `export`.
`environment`, `saute` and `sb3` serve other people's algorithms too.
`evaluation` rides policies and `baselines` over `episodes`.
"""

from enum import StrEnum


class Method(StrEnum):
    """The ways to train. They stand here so that `--help` lists them without a numerical library."""

    DESCENT = "descent"
    DDPG = "ddpg"
    DDPG_SAFE = "ddpg-safe"
    DDPG_COMBINED = "ddpg-combined"
    SAUTE = "saute"
    MBPO = "mbpo"
