"""When things fire. Pure: no clock, no database.

An instant is a whole number of seconds since 1970 UTC. A wall time is the same count on a zone's own clock.
"""
