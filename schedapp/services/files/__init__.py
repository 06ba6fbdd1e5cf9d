"""The part of a worker that watches files for triggers."""
