# The Quanser Active Suspension station, by its data sheet.
format: 1
rate_hz: 1000
plant:
  body_mass_kg: 2.45
  wheel_mass_kg: 1.0
  spring_n_per_m: 900
  tyre_spring_n_per_m: 2500
  damper_ns_per_m: 7.5
  tyre_damper_ns_per_m: 5
sensing:
  kind: encoders
  delay_ticks: 1
  travel_error_m: 1e-5  # each a little over one count
  road_error_m: 2.5e-6
  body_error_m: 5e-6
lqr:  # the vendor's weights, on travel, body velocity, tyre deflection and wheel velocity
  state_weights: [450, 30, 5, 0.01]
  force_weight: 0.01
limits:
  travel_m: [-0.017, 0.017]
  body_accel_mps2: [-10, 10]
  tyre_m: [-0.015, null]
  force_n: [-38.3, 38.3]
envelope:  # for `Supervisor.step`, which is not told of the road; covers the vendor's shaped 20 mm edge
  jump_mps: 0.21
  jump_s: 0.115
  at_any_time: true
uncertainty:
  friction_n: 0.5
gate:
  road: known
  jitter_ticks: 0.15
  later_moves_s: [0.002, 0.004, 0.008, 0.015, 0.02, 0.03, 0.04, 0.04, 0.04]
simulation:
  friction_n: 0.2
  end_stop_m: 0.019
  accel_noise_std_mps2: 0.02
policy: bench.onnx
road: square
duration_s: 12
