"""The executor for many machines, imported only when there is a broker.

The database is still the queue. A message says only that a queue has work, so losing or repeating one is harmless.
`dispatch` sends them from beside the scheduler, and `consume` is the Celery worker that they wake.
"""
