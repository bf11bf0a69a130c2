"""The gate, through which every force reaches the motor.

`check` is small and trusted, and `gate` holds the order in which it is asked. `solvers` and `simplex` only
suggest plans. `margins`, `construction` and `envelope` are the offline side, and `store` keeps its results.
"""
