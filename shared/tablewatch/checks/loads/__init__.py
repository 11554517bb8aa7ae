"""What `cadence`, `volume` and `drift` share: they think in loads, and need no time column."""
