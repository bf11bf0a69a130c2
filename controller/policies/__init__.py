"""What proposes a force: ONNX files, Python, fixed gains, MPC, and hostile policies for trying the gate."""
