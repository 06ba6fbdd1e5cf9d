"""The runner's own process. It imports little, because it is always there and may be the last of schedapp left."""
