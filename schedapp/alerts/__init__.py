"""Tells people of trouble, through the channels that `channels` manages.

1. `detect` finds trouble in runs. It calls `approvals`, `deadlines`, `watches`, `workers` and `digest` for the rest.
2. `routing` chooses the channels that hear of it.
3. `announce` puts what is new in the outbox, with the text from `messages`.
4. `deliver` empties the outbox, through `apprise_services` and `recipients`.

services/alerter.py calls them in a loop. They only read what the engine has stored, so finishing a run costs the same
with alerts on.
"""
