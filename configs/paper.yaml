# Our reconstruction of the case study in Li, Chu and Kalabić (CCTA 2019). For simulation only.
format: 1
rate_hz: 100
plant:
  body_mass_kg: 2.45
  wheel_mass_kg: 1.0
  spring_n_per_m: 900
  tyre_spring_n_per_m: 1250
  damper_ns_per_m: 7.5
  tyre_damper_ns_per_m: 5
sensing:
  kind: exact
  delay_ticks: 0
lqr:
  state_weights: [10, 0, 1, 0]
  force_weight: 1e-3
limits:
  travel_m: [-1, 0.015]
  body_accel_mps2: [-2, 2]
  tyre_m: [-0.015, null]
  force_n: [-10, 10]
envelope:
  jump_mps: 0.1
  jump_s: 0.1
  at_any_time: false
  noise_std_mps: 0.0031622776601683794  # a variance of 1e-5
  confidence: 0.999999
gate:
  later_moves_s: [0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01,
                  0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01]
policy: paper.onnx
road: paper
duration_s: 5
