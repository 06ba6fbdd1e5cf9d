"""Every change of state.

To follow a due time, read `scheduling/fire.py`, and then the stages that `execution/__init__.py` lists.

The functions that pages, the API and commands call take an `Actor` and `now` as a datetime, and open their own
write transaction. Those beneath them take `now` in microseconds and must be called inside one.
"""
