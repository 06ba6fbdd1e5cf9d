"""Carries a run to its result: `create`, `enqueue`, `claim`, `finish` and `propagate`, in that order."""
