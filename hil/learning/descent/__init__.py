"""Training by gradients through the model, which makes the shipped policies.

A network first copies a teacher: a retuned gain, or the policy to adapt. It then descends on the surrogate's
discomfort, over scattered cars. Each checkpoint is ridden with the real gate, and the best one is kept.
"""
