"""The geometry of the dashboard's charts."""
