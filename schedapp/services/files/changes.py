"""Compares one trigger's files with what is known of them, and decides which have arrived."""

from collections.abc import Mapping
from datetime import datetime
from math import inf

from schedapp.engine.scheduling.events import room_for_events
from schedapp.engine.scheduling.files import REMEMBERED, Seen, record_files
from schedapp.engine.transactions import in_batches
from schedapp.models import Watch
from schedapp.models.watch import FileState
from schedapp.services.files.listing import Listing, Stat

_EVENTS_AT_ONCE = 20  # In one transaction, which fires and results wait for.


class KnownFiles:
    def __init__(self) -> None:
        self.version = ""
        self._seen: dict[str, Seen] = {}
        self._new: dict[str, tuple[Stat, datetime]] = {}  # Each with the time by which it was so.

    @property
    def is_waiting(self) -> bool:
        """Whether it has seen files that have yet to get their events."""
        return bool(self._new)

    def update(self, watch: Watch, listing: Listing, stable_for: float, began: datetime, now: datetime) -> None:
        """`listing` was made between `began` and `now`."""
        if self.version != watch.version:
            self._new = {}
            self._seen = {path: Seen(*rest) for path, *rest in watch.files.values_list("path", *Seen._fields)}
        self.version = ""  # If a write fails, it is not known whether it was committed.
        changes, new, cutoff = self._departures(listing, now), {}, _existing_until(watch)
        for path, found in listing.files.items():
            seen = self._seen.get(path)
            if seen and _is_same(seen, found):
                if seen.gone_at or seen.ctime != found[2]:
                    changes[path] = Seen(*found, seen.state)
                if seen.state != FileState.ACCEPTED:
                    continue
            elif found[2] <= cutoff:
                changes[path] = Seen(*found, FileState.EXISTING)
                continue
            before = self._new.get(path)
            new[path] = before if before and before[0] == found else (found, now)
        self._new = new
        for batch in in_batches(list(changes)):
            self._record(watch, {path: changes[path] for path in batch}, now)
        stable = [path for path, (_, since) in new.items() if (began - since).total_seconds() >= stable_for]
        oldest_first = sorted(stable, key=lambda path: (listing.files[path][1], path))
        for batch in in_batches(stable and oldest_first[: room_for_events(watch.trigger)], _EVENTS_AT_ONCE):
            self._record(
                watch, {path: Seen(*new.pop(path)[0], FileState.HANDLED) for path in batch}, now, listing.folder
            )
        self.version = watch.version

    def _departures(self, listing: Listing, now: datetime) -> dict[str, Seen | None]:
        changes: dict[str, Seen | None] = {}
        for path in filter(listing.covers, self._seen.keys() - listing.files.keys()):
            if (seen := self._seen[path]).gone_at is None:
                changes[path] = seen._replace(gone_at=now)
            elif now - seen.gone_at > REMEMBERED:
                changes[path] = None
        return changes

    def _record(self, watch: Watch, files: Mapping[str, Seen | None], now: datetime, folder: str | None = None) -> None:
        record_files(watch, files, now, arrived_in=folder)
        for path, seen in files.items():
            if seen:
                self._seen[path] = seen
            else:
                del self._seen[path]


def _is_same(seen: Seen, found: Stat) -> bool:
    """`chmod` changes only the ctime, and so does moving a file back in. Mounting its folder again changes nothing."""
    return (seen.size, seen.mtime) == found[:2] and (seen.gone_at is None or seen.ctime == found[2])


def _existing_until(watch: Watch) -> float:
    """Return the ctime up to which a file was there before the trigger. Moving a file in keeps its mtime."""
    anchor, since = watch.trigger.anchor, watch.since.timestamp()
    if anchor is None:
        return inf
    return since if anchor <= since else anchor + 1  # The anchor is rounded down.
