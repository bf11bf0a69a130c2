"""Learning from little experience, by way of a learned model.

`ensemble` learns what the physical model leaves out, and `task` joins the two into imagined steps. `mbpo`
trains an actor on those, and `pets` plans with them. Both learn in `simulation`, and MBPO on a `rig` too.
"""
