"""Tables, constraints and querysets. Only `engine` writes to them."""

# ruff: noqa: F401
# mypy: implicit-reexport

from schedapp.models.account import Feed, Grant, Identity, Submission, Token
from schedapp.models.alert import Alert, AskedApproval, Channel, DeadlineWatch, Incident, Noticed
from schedapp.models.attempt import Attempt, LogChunk
from schedapp.models.celery_report import CeleryReport, CeleryWorker
from schedapp.models.chains import Follow, Handover
from schedapp.models.event import Event
from schedapp.models.fan_out import FanOut, ItemBatch
from schedapp.models.installation import Process, Secret, Setting, TokenWorker
from schedapp.models.job import Bundle, Job, JobLabel, JobRevision, Pool, Reference
from schedapp.models.pauses import Pause
from schedapp.models.ping import PingAddress
from schedapp.models.run import Backfill, Run
from schedapp.models.summary import DailySummary, Trend
from schedapp.models.team import Membership, Team
from schedapp.models.trigger import Calendar, PendingEdit, Schedule, Trigger
from schedapp.models.watch import SeenFile, Watch
from schedapp.models.webhook import Webhook
