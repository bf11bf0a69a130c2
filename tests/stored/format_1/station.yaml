# The station as the vendor's lab wires it. A lab's own station file lists only what differs.
format: 1
wiring:
  travel: {channel: 0, m_per_count: 9.424778e-6}
  road: {channel: 1, m_per_count: -2.197266e-6}
  body: {channel: 2, m_per_count: 4.870389e-6}
  accelerometer: {channel: 0, mps2_per_v: -9.8}
  suspension_motor: {channel: 0, n_per_v: -9.58}
  road_motor: {channel: 1, a_per_v: -0.5}
  # Digital outputs. They stand at the opposite levels when stopped, so all low is not the safe state.
  enables: {channels: [0, 1, 2, 3, 4], running: [0, 0, 0, 0, 1]}
board:  # for the quanser driver
  type: q8_usb
  identifier: "0"
  options: update_rate=normal;decimation=1
  spare_outputs: []  # other analog outputs to hold at 0 V; some boards' watchdogs want them all
serial:  # for the serial driver
  port: null
  baud: 921600
road_plate:
  stiffness_a_per_m: 8400
  damping_as_per_m: 49
  # The vendor publishes no figures for the drive. These three are our assumption.
  accel_mps2_per_a: 6
  drag_per_s: 60
  friction_mps2: 0.5
  stroke_above_home_m: 0.0245
  stroke_below_home_m: 0.0115
  stopping_reserve_m: 0.004
ceilings:
  force_n: 38.3
  travel_m: 0.019
  road_current_a: 5
  road_speed_mps: 0.2
  road_accel_mps2: 20
