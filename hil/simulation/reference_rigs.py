"""The reference rigs: stations that differ as real ones do, for `--rig`."""

from controller.config import Config, Plant, Simulation, load_config
from controller.errors import InputError


def _plant(*values: float) -> Plant:
    return Plant(**dict(zip(Plant.model_fields, values, strict=True)))


# Each plant: body and wheel in kg, spring and tyre in N/m, their dampers in N s/m, and the force gain.
REFERENCE_RIGS = {
    "datasheet": Simulation(plant=_plant(2.45, 1, 900, 2500, 7.5, 5, 1), friction_n=0.2, delay_ticks=1),
    "heavy": Simulation(plant=_plant(2.5, 1.15, 1040, 2300, 7.5, 5, 1), friction_n=0.5, delay_ticks=1.25),
    "light": Simulation(plant=_plant(1.45, 1, 900, 1250, 7.5, 5, 1), friction_n=1, delay_ticks=1.4),
    "stiff": Simulation(plant=_plant(1.45, 1.02, 1930, 2620, 25, 18, 1.1), friction_n=0.8, delay_ticks=2.1),
}


def on_rig(config: Config, rig: str | None) -> Config:
    """`config` with that rig as the one simulated. The controller's model stays as it is."""
    if rig is None:
        return config
    if (simulation := REFERENCE_RIGS.get(str(rig).lower())) is None:
        raise InputError(f"no rig {rig!r}: use one of {', '.join(REFERENCE_RIGS)}")
    return load_config(config, simulation=simulation.model_dump(exclude_unset=True))


def require_simulated(rig: str | None, driver: str, simulated: bool) -> None:
    if rig is not None and not simulated:
        raise InputError(f"--rig chooses a simulated rig, but the driver is {driver}; leave it out")
