"""The states, kinds and causes that rows hold. Their values are stored, and the API shows them."""

from enum import StrEnum
from typing import Literal

from django.db.models import TextChoices

from schedapp.runner.reasons import ONLY_SENT
from schedapp.spec.trigger import Missed

SENT = "sent"
# The reasons of an external job's due times of which nothing is known.
WAS_DOWN = "schedapp was down, so it cannot tell whether a report was sent."
NEVER_REPORTED = "The job had not yet sent its first report."
_NOT_KNOWN = {WAS_DOWN: "unknown", NEVER_REPORTED: "not_connected"}
MISSED_LABELS: dict[Missed, str] = {"latest": "Run the latest", "skip": "Run none", "all": "Run every one"}
Reprocess = Literal["none", "failed", "all"]  # Which of the due times that have a run a backfill runs again.


class RunKind(TextChoices):
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    BACKFILL = "backfill"
    SKIP = "skip"
    TASK = "task"  # A call of a Django task.
    EVENT = "event"  # Of a trigger without a clock.


# The kinds of run that are for no due time of their trigger's own.
ON_REQUEST = (RunKind.MANUAL, RunKind.TASK, RunKind.EVENT)


class RunState(TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    MISSED = "missed"


class AttemptState(TextChoices):
    WAITING = "waiting"  # For a time or another run: see `WaitsFor`.
    QUEUED = "queued"  # For a worker, or a slot in its pool.
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    LOST = "lost"
    UPSTREAM_FAILED = "upstream_failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


def outcome_of(state: str, reason: str) -> str:
    """Return the state as people are told it. Sending a Celery task lets a run go on, but is no proof of success."""
    if state == RunState.SKIPPED:
        return _NOT_KNOWN.get(reason, state)
    return SENT if reason.startswith(ONLY_SENT) and state == RunState.SUCCEEDED else state


class WaitsFor(StrEnum):
    """What a waiting attempt waits for."""

    START = "start"  # Its due time, with jitter.
    RETRY = "retry"
    WINDOW = "window"
    SENSOR = "sensor"
    CONNECTOR = "connector"
    MAINTENANCE = "maintenance"
    RUN = "run"  # Another job's run, for `wait_for`.
    PAST = "past"  # Its trigger's previous run, for `depends_on_past`.
    ITEMS = "items"  # Those of its `for_each`. At `not_before`, a scheduler starts the first or the next of them.
    APPROVAL = "approval"
    REPORT = "report"  # Of an external job's start or end. At `not_before` it is given up.


class HeldBy(StrEnum):
    """Why a run has no attempts yet."""

    OVERLAP = "overlap"
    LIMIT = "limit"  # The job's `max_active_runs`.
    TIME = "time"  # It is delayed. This sorts last, so queries leave such runs out with the range `held < 'time'`.


class Downstream(StrEnum):
    """Whether a run's end counts for the triggers that follow its job. Unset, it does unless it is a backfill's."""

    ASKED = "asked"
    WITHHELD = "withheld"  # It ended before, and was cleared or marked.
    TOLD = "told"  # This end has counted, and never does again.


class PauseCause(TextChoices):
    PAUSED = "paused"
    SKIPPED_BY_HAND = "skipped_by_hand"
    MAINTENANCE = "maintenance"
    SUSPENDED = "suspended"
    ALREADY_RAN = "already_ran"  # Before the clock was set back.


class SkipCause(StrEnum):
    """Why a due time got no run or lost it, where the cause is not a `PauseCause`."""

    LATE = "late"
    OVERLAP = "overlap"
    SUPERSEDED = "superseded"
    REPLACED = "replaced"
    TIMED_OUT = "timed_out"  # By `run_timeout`.
    # These two are for external jobs only.
    NOT_CONNECTED = "not_connected"  # It had never reported.
    UNKNOWN = "unknown"  # schedapp was down. An unfinished run has this cause if its report may have been lost.
    # These three are for events only.
    ENDED = "ended"  # `max_fires` was used up.
    UNFIT = "unfit"  # Its inputs did not fit the job's parameters.
    FAULT = "fault"  # An unexpected error kept its run from being made.


class BackfillState(TextChoices):
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"


class Occasion(StrEnum):
    """Why an alert is sent. Rules can list those up to `output` under `on`."""

    FAILED = "failed"
    RECOVERED = "recovered"
    LATE = "late"
    LONG = "long"
    MISSED = "missed"
    SKIPPED = "skipped"
    DEADLINE = "deadline"
    APPROVAL = "approval"
    SUCCEEDED = "succeeded"
    OUTPUT = "output"
    DEADLINE_AT_RISK = "deadline_at_risk"
    OUT_OF_TOUCH = "out_of_touch"
    UNWATCHED = "unwatched"
    SILENT_WORKER = "silent_worker"
    DIGEST = "digest"
    TEST = "test"


class AlertState(TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


class ProcessRole(StrEnum):
    SCHEDULER = "scheduler"
    WORKER = "worker"


class Door(StrEnum):
    """The interface that a change came through. The audit log calls it `door`."""

    PAGE = "page"
    ADMIN = "admin"
    API = "api"
    CLI = "cli"
    CODE = "code"  # A `schedapp.Client` in a Django project.
    FOLDER = "folder"
    SYSTEM = "system"
