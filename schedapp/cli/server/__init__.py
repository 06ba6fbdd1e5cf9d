"""The long-running processes that `up`, `web`, `scheduler` and `worker` start."""
