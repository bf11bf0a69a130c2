"""One station: its wiring and ceilings, its road plate and servo, its monitors, and its records."""
