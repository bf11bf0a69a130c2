"""The gate on a road that is known, since we command it, and on a clock that jitters and misses ticks.

`backup`, `flow`, `margins` and `construction` are the offline side. In the loop, `reference` follows the
backup law over the road ahead, and `gate` turns that into the right-hand side of the rows.
docs/guarantee.md gives the argument.
"""
