"""Every change of state.

To follow a due time, read `fire`, `place`, `claim`, `finish` and `propagate`, in that order.

Functions that doors call take an `Actor` and `now` as a datetime, and open their own write transaction. Those beneath
them take `now` in microseconds and must be called inside one.
"""
