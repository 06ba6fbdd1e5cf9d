"""Runs inside a project's own Celery workers, and reports on the tasks that steps have sent them.

`signals` hears what becomes of those tasks and ignores all others. `outbox` writes that to the database.
"""
