"""Looks at the folders of a worker's queues, away from the worker's loop.

One thread uses the database. Each look has another, so that a folder that hangs holds up no other trigger.
"""

import logging
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django import db
from django.db import connections

from schedapp.conf import app_options
from schedapp.engine.isolation import describe_fault, is_outage
from schedapp.engine.scheduling.files import OutOfDate, hold_watch
from schedapp.models import Process, Watch
from schedapp.models.clock import current_time
from schedapp.models.installation import Claimant, named_queues
from schedapp.models.watch import live_workers
from schedapp.project import own_project
from schedapp.runner.prepare.context import execution_context_for
from schedapp.runner.task import CannotStart, Task
from schedapp.services.files.changes import KnownFiles
from schedapp.services.files.listing import Listing, list_files
from schedapp.services.worker.machine import own_folder
from schedapp.spec.events import FILES, FilesSpec
from schedapp.spec.step import StepSpec

log = logging.getLogger(__name__)

_ROUND_SECONDS = 2
_PATIENCE_SECONDS = 1  # For looks to end. One that takes longer is dealt with in a later round.
_REST_FACTOR = 5  # A large folder is left alone for this many times as long as it took.
_HUNG_AFTER = timedelta(minutes=1)


class _Look(threading.Thread):
    def __init__(self, watch: Watch, now: datetime) -> None:
        super().__init__(daemon=True)
        self.began, self.seconds, self.subject = now, 0.0, _subject(watch)
        self.spec, self.listing = FilesSpec.parse(watch.trigger.definition[FILES]), Listing(can_read=False)
        step = StepSpec.parse(watch.first_step).model_copy(update={"env_file": None})
        folder = own_folder(app_options().home, str(watch.trigger.job.uuid))
        self._task = Task((0, 0), step, folder, step.env_vars, {}, {}, project=own_project())

    def run(self) -> None:
        started = time.monotonic()
        try:
            is_relative = not self.spec.pattern.startswith(("/", "~"))
            folder = execution_context_for(self._task).folder if is_relative else "/"
            if folder == self._task.own_folder:  # Where a step falls back to. Another worker may have the real one.
                folder = self._task.step.folder or folder
            self.listing = list_files(folder, self.spec.pattern)
        except (CannotStart, OSError, RuntimeError) as error:  # The last is for `~` with no such user.
            self.listing.problem = str(error)
        self.seconds = time.monotonic() - started


def _subject(watch: Watch) -> object:
    return watch.trigger.definition[FILES], watch.trigger.revision_id


class FileWatcher:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._looks: dict[int, _Look] = {}
        self._known: dict[int, KnownFiles] = {}
        self._next_look: dict[int, datetime] = {}
        self._faults: dict[int, str] = {}  # Each stands until the files that were found have been recorded.

    def run(self, stop: threading.Event) -> None:
        """Return once told to, or when no trigger watches files."""
        while not stop.is_set():
            began = time.thread_time()
            try:
                if not self.look(current_time()):
                    break
            except Exception as error:
                log.error("The worker cannot watch files, and will try again: %s", error, exc_info=not is_outage(error))
                connections.close_all()
            stop.wait(max(_ROUND_SECONDS, time.thread_time() - began))
        try:
            self._hand_over()
        except db.Error as error:
            log.error("The worker cannot hand over the files that it watches: %s", error)
        connections.close_all()

    def _hand_over(self) -> None:
        """A worker that drains is alive for as long as its jobs take, so the others would leave its folders alone."""
        for watch in Watch.objects.filter(worker=self._process.name):
            with suppress(OutOfDate):
                hold_watch(watch, watch.worker, can_read=False, problem="The worker that watched it is shutting down.")

    def look(self, now: datetime) -> bool:
        """Do one round. Return whether any trigger watches files."""
        started, watches = time.monotonic(), list(Watch.objects.select_related("trigger__job", "trigger__revision"))
        me, others = Claimant.of(self._process, named_queues()), live_workers(now)
        others.pop(me.name, None)

        def is_held(watch: Watch) -> bool:
            return watch.worker in others and watch.can_be_held_by(others[watch.worker])

        mine = [watch for watch in watches if watch.can_be_held_by(me) and not (watch.can_read and is_held(watch))]
        self._known = {watch.pk: self._known.get(watch.pk) or KnownFiles() for watch in mine}
        self._looks = {key: look for key, look in self._looks.items() if key in self._known or look.is_alive()}
        for watch in mine:
            if watch.pk in self._looks and self._looks[watch.pk].subject != _subject(watch):
                del self._looks[watch.pk]
            if watch.pk not in self._looks and now >= self._next_look.get(watch.pk, now):
                self._looks[watch.pk] = _Look(watch, now)
                self._looks[watch.pk].start()
        patient_until = time.monotonic() + _PATIENCE_SECONDS
        for watch in mine:
            if look := self._looks.get(watch.pk):
                look.join(max(patient_until - time.monotonic(), 0) if look.began == now else 0)
                try:
                    with suppress(OutOfDate):
                        self._take(watch, look, now + timedelta(seconds=time.monotonic() - started), is_held(watch))
                except Exception as error:
                    if is_outage(error):
                        raise
                    log.exception("The worker could not record the files of %s.", watch.trigger)
                    self._faults[watch.pk] = f"Its worker was held up by {describe_fault(error)}."
        return bool(watches)

    def _take(self, watch: Watch, look: _Look, now: datetime, is_held: bool) -> None:
        if look.is_alive():
            if now - look.began > _HUNG_AFTER and not is_held:
                hold_watch(
                    watch, self._process.name, can_read=False, problem="Its folder has not answered for a minute."
                )
            return
        del self._looks[watch.pk]
        listing, known = look.listing, self._known[watch.pk]
        self._next_look[watch.pk] = look.began + timedelta(seconds=look.seconds * _REST_FACTOR)
        if is_held and not listing.can_read:
            return
        problem = listing.problem or self._faults.get(watch.pk, "")
        hold_watch(watch, self._process.name, can_read=listing.can_read, problem=problem)
        if listing.can_read:
            known.update(watch, listing, look.spec.stable_for, look.began, now)
            if not known.is_waiting:
                self._faults.pop(watch.pk, None)
