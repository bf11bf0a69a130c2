"""Training by gradients through the model, which makes the shipped policies.

`training` descends on a pupil's loss: `memory`'s where the config has encoders, and else that of a network on
the state, which first copies a teacher. Each checkpoint is ridden with the real gate, and the best is kept.
"""
