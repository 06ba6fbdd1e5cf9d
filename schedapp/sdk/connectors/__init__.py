"""Connectors. Job code imports their names from `schedapp.connectors`."""
