"""The reference rigs: stations that differ as real ones do, for `--rig`."""

from controller.config import Config, Drive, Plant, Simulation, load_config
from controller.errors import InputError


def _plant(*values: float) -> Plant:
    return Plant(**dict(zip(Plant.model_fields, values, strict=True)))


# Each plant: body and wheel in kg, spring and tyre in N/m, their dampers in N s/m, and the force gain.
REFERENCE_RIGS = {
    "datasheet": Simulation(plant=_plant(2.45, 1, 900, 2500, 7.5, 5, 1), friction_n=0.2, delay_ticks=1),
    "heavy": Simulation(plant=_plant(2.5, 1.15, 1040, 2300, 7.5, 5, 1), friction_n=0.5, delay_ticks=1.25),
    "light": Simulation(plant=_plant(1.45, 1, 900, 1250, 7.5, 5, 1), friction_n=1, delay_ticks=1.4),
    "stiff": Simulation(plant=_plant(1.45, 1.02, 1930, 2620, 25, 18, 1.1), friction_n=0.8, delay_ticks=2.1),
    # It does not obey the equations that `identify` fits. Its figures are our assumptions.
    "worn": Simulation(
        plant=_plant(2.3, 1.1, 1000, 2100, 7.5, 5, 0.92),
        friction_n=0.6,
        delay_ticks=1.2,
        jitter_ticks=0.15,
        breakaway_share=0.4,
        guide_friction_n=0.15,
        cogging_n=0.12,
        hardening_per_m2=0.04 / 0.017**2,
        amplifier_lag_ticks=0.3,
        encoder_gains=(0.98, 1, 1),
        road_drive=Drive(accel_mps2_per_a=5.4, drag_per_s=66, friction_mps2=0.5),
    ),
}
OF_ANY_RIG = {"end_stop_m", "accel_noise_std_mps2", "accel_bias_mps2"}  # these stay the config's


def on_rig(config: Config, rig: str | None) -> Config:
    """`config` with that rig as the one simulated. The controller's model stays as it is."""
    if rig is None:
        return config
    if (simulation := REFERENCE_RIGS.get(str(rig).lower())) is None:
        raise InputError(f"no rig {rig!r}: use one of {', '.join(REFERENCE_RIGS)}")
    return load_config(config, simulation=simulation.model_dump(exclude=OF_ANY_RIG))


def require_simulated(rig: str | None, driver: str, simulated: bool) -> None:
    if rig is not None and not simulated:
        raise InputError(f"--rig chooses a simulated rig, but the driver is {driver}; leave it out")
