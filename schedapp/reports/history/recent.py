from schedapp.models.queries.history import RunBrief, recent_runs

__all__ = ["RunBrief", "recent_runs"]
