"""A connector for a team's own Celery tasks, which run on that team's own workers."""
