"""Safe DDPG, in simulation or on a rig. The loop's process imports `explorer`, so this loads no JAX."""
