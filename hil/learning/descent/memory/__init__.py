"""Descent for a policy with memory: the isolator, tuned, with a small network for what nears the limits."""
