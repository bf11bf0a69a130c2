# Measured by `jounce identify`; identified.json has the intervals.
format: 1
extends: bench
plant:
  body_mass_kg: 1.45
  wheel_mass_kg: 1.000055
  spring_n_per_m: 900.0768
  tyre_spring_n_per_m: 1250.001
  damper_ns_per_m: 7.500689
  tyre_damper_ns_per_m: 4.997214
  force_gain: 1.000148
sensing:
  delay_ticks: 1.4
  delay_error_ticks: 0.01
uncertainty:
  friction_n: 1.136
  body_force_n: 0.001
  wheel_force_n: 0.14
  off_balance_n: 1.101
calibration:
  travel_gain: 0.9999
  body_gain: 0.9999
  scale_error: 0.026
  road_drive:
    accel_mps2_per_a: 5.97
    drag_per_s: 59.96
    friction_mps2: 0.4731
gate:
  push_noise_n: 0.35
  tracking_error_m: 0.0004
simulation:
  plant: null
  delay_ticks: null
  friction_n: 1.0001
  breakaway_share: 0.0
  breakaway_mps: 0.005
  guide_friction_n: 0.0
  cogging_n: 0.0
  cogging_period_m: 0.003
  hardening_per_m2: 0.0
  amplifier_lag_ticks: 0.0
  jitter_ticks: 0.0
  encoder_gains:
  - 0.9999
  - 1.0
  - 0.9999
  road_drive:
    accel_mps2_per_a: 5.97
    drag_per_s: 59.96
    friction_mps2: 0.4731
identified:
  date: '2027-01-04'
  wiring: simulated
  delay_s: 0.00139965
  wheel_fit_percent: 99.95
  body_fit_percent: 99.98
  measured:
    rate_hz: 1000.0
    plant:
      body_mass_kg: 1.45
      wheel_mass_kg: 1.000055
      spring_n_per_m: 900.0768
      tyre_spring_n_per_m: 1250.001
      damper_ns_per_m: 7.500689
      tyre_damper_ns_per_m: 4.997214
      force_gain: 1.000148
    sensing:
      kind: encoders
      delay_ticks: 1.4
      delay_error_ticks: 0.01
      travel_error_m: 1.0e-05
      road_error_m: 2.5e-06
      body_error_m: 5.0e-06
    uncertainty:
      friction_n: 1.136
      body_force_n: 0.001
      wheel_force_n: 0.14
      off_balance_n: 1.101
    calibration:
      travel_gain: 0.9999
      body_gain: 0.9999
      scale_error: 0.026
      road_drive:
        accel_mps2_per_a: 5.97
        drag_per_s: 59.96
        friction_mps2: 0.4731
    travel_m:
    - -0.017
    - 0.017
    force_n:
    - -38.3
    - 38.3
    tracking_error_m: 0.0004
envelope:
  jump_mps: 0.13
