"""The simulated car, and batches of episodes against it."""
