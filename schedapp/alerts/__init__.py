"""Alerts: `detect` finds trouble, `routing` says who hears of it, `announce` fills the outbox, `deliver` empties it.

None of it is on a run's path. It reads what the engine has stored, so finishing a run costs the same with alerts on.
"""
