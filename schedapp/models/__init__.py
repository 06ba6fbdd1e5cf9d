"""Tables, constraints and querysets. Only `engine` writes to them."""

from schedapp.models.account import Identity, Token
from schedapp.models.alert import Alert, Channel, Incident, Noticed
from schedapp.models.attempt import Attempt, LogChunk
from schedapp.models.event import Event
from schedapp.models.feed import Feed
from schedapp.models.installation import Process, Secret, Setting
from schedapp.models.job import Bundle, Job, JobLabel, JobRevision, Pool, Reference
from schedapp.models.run import Backfill, Run
from schedapp.models.trigger import Calendar, Pause, Schedule, Trigger

__all__ = [
    "Alert",
    "Attempt",
    "Backfill",
    "Bundle",
    "Calendar",
    "Channel",
    "Event",
    "Feed",
    "Identity",
    "Incident",
    "Job",
    "JobLabel",
    "JobRevision",
    "LogChunk",
    "Noticed",
    "Pause",
    "Pool",
    "Process",
    "Reference",
    "Run",
    "Schedule",
    "Secret",
    "Setting",
    "Token",
    "Trigger",
]
