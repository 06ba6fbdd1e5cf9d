"""Turns due times into runs and skips. `tick` calls `fire`, which asks `decide` and `overlap`."""
