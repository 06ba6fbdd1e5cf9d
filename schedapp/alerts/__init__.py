"""Tells people of trouble, through the channels that `channels` manages.

`detect` finds trouble, with `deadlines` and `approvals`. `routing` says who hears of it, `announce` puts what is news
in the outbox in the words of `messages`, and `deliver` empties the outbox through `apprise_services` and `recipients`.
services/alerter.py calls them in a loop. They only read what the engine has stored, so finishing a run costs the same
with alerts on.
"""
