"""A stand-in for a rig behind a serial port: a bridge's firmware, a cable, and the faults of both."""
