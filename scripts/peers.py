"""Other safety filters on the same plant, for the benchmark only: `pip install cbfpy ampyc`.

Each is set up as its own documentation advises, with no road margins, so each has less to do than the gate.
"""

import os
from types import SimpleNamespace

os.environ |= {"JAX_ENABLE_X64": "1", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from controller.design import design_of
from controller.model import output_bounds, quarter_car

BARRIER_RATE_PER_S = 30.0


def _warmed_up(gate):
    gate((np.zeros(4), 1.0))
    return gate


def cbfpy_filter(config):
    """Barrier functions on travel and tyre deflection, with the force limited."""
    import jax.numpy as jnp
    from cbfpy import CBF, CBFConfig

    model, gain = quarter_car(config.plant), design_of(config).lqr_gain
    low, high = output_bounds(config.limits)

    class QuarterCar(CBFConfig):
        def f(self, z):
            return jnp.asarray(model.a) @ z

        def g(self, z):
            return jnp.asarray(model.b[:, None])

        def h_2(self, z):
            return jnp.array([high[0] - z[0], z[0] - low[0], z[2] - low[2]])

        def alpha(self, h):
            return BARRIER_RATE_PER_S * h

        alpha_2 = alpha

    barrier = CBF.from_config(QuarterCar(n=4, m=1, u_min=low[3:], u_max=high[3:]))
    return _warmed_up(
        lambda case: np.asarray(barrier.safety_filter(case[0], np.array([case[1] - gain @ case[0]])))
    )


def ampyc_filter(config):
    """The predictive safety filter over the gate's horizon, ending in an ellipsoid that LQR keeps."""
    from ampyc.controllers import PSF

    model, gain = design_of(config).model.prompt, design_of(config).lqr_gain
    low, high = output_bounds(config.limits)
    states = SimpleNamespace(
        A=np.array([[1.0, 0, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 0]]), b=np.array([high[0], -low[0], -low[2]])
    )
    forces = SimpleNamespace(A=np.array([[1.0], [-1]]), b=np.array([high[3], -low[3]]))
    shape = solve_discrete_lyapunov((model.a - np.outer(model.b, gain)).T, np.eye(4))
    rows = np.vstack([states.A / states.b[:, None], gain / high[3]])
    shape *= np.diag(rows @ np.linalg.solve(shape, rows.T)).max()
    system = SimpleNamespace(n=4, m=1, A=model.a, B=model.b[:, None], X=states, U=forces)
    psf = PSF(system, SimpleNamespace(N=sum(config.move_ticks)), (shape + shape.T) / 2)
    return _warmed_up(lambda case: psf.solve(case[0], {"u_L": np.array([case[1] - gain @ case[0]])}))
