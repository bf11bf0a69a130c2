# Measured by `jounce identify`; identified.json has the intervals.
format: 1
extends: ../truth.yaml
plant:
  body_mass_kg: 2.45
  wheel_mass_kg: 0.999964
  spring_n_per_m: 1000.015
  tyre_spring_n_per_m: 2499.994
  damper_ns_per_m: 7.501823
  tyre_damper_ns_per_m: 5.001301
  force_gain: 1.000035
sensing:
  delay_ticks: 1
  delay_error_ticks: 0.26
uncertainty:
  friction_n: 0.402
  body_force_n: 0.104
  wheel_force_n: 0.122
simulation:
  plant: null
  delay_ticks: 1.25
  friction_n: 0.2001
identified:
  date: '2027-01-02'
  wiring: simulated
  delay_s: 0.00125149
  wheel_fit_percent: 99.74
  body_fit_percent: 99.85
envelope:
  jump_mps: 0.21
