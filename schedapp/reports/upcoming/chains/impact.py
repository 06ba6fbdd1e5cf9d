"""What a pause, maintenance or a new schedule would do downstream: the chain is played with and without it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from schedapp.models import Pause, Schedule, Trigger
from schedapp.models.enums import PauseCause
from schedapp.models.fields import from_micros, to_micros
from schedapp.reports.upcoming.chains.chain import Chain
from schedapp.reports.upcoming.chains.links import Links
from schedapp.reports.upcoming.chains.runs import MINUTE, ExpectedRun
from schedapp.reports.upcoming.chains.simulation import Simulation
from schedapp.reports.upcoming.chains.wording import obstacle, rough
from schedapp.reports.upcoming.fires import coming_fires
from schedapp.spec.events import AFTER, BY_HAND
from schedapp.timetable.instants import to_datetime, to_instant
from schedapp.timetable.wording import local_moment
from schedapp.timetable.zones import get_zone

_WEEK = timedelta(days=7)
_HALF_A_DAY = 12 * 60 * MINUTE


@dataclass(frozen=True)
class Hit:
    trigger_id: int
    trigger: str
    effect: str  # In words, with its times in the trigger's zone.
    lost_runs: int = 0
    missed_deadlines: int = 0
    first_missed_at: datetime | None = None


def impact_of_pausing(ends: Mapping[int, datetime | None], now: datetime) -> list[Hit]:
    """`ends` says, by each trigger's id, when it would resume. A pause waives the trigger's own deadline."""
    links = Links()
    linked = Trigger.objects.live().filter(job__id__any=list({link.upstream_id for link in links.all}))
    if not links.all or not (paused := [trigger for trigger in linked.select_related("job") if trigger.pk in ends]):
        return []
    chain = Chain(links.with_downstream(trigger.job_id for trigger in paused), links, now)
    pauses = [
        Pause(pk=-key, trigger_id=key, cause=PauseCause.PAUSED, start=now, end=ends[key])
        for key in ends.keys() & chain.triggers
    ]
    changed = copy(chain)
    changed.pauses = chain.pauses.including(pauses)
    until = max([_horizon(now, paused, chain), *(pause.end for pause in pauses if pause.end)])
    hits = {hit.trigger_id: hit for hit in _compare(chain, changed, now, until) if hit.trigger_id not in ends}
    for source in paused:  # Nobody knows when its events will come.
        if source.active and not source.has_clock and source.automation != BY_HAND and not _is_timed(source, chain):
            below = links.with_downstream([source.job_id]) - {source.job_id}
            for key in chain.triggers.keys() & {link.trigger_id for link in links.follows if link.job_id in below}:
                effect = f"Nothing from {source} would reach it meanwhile."
                hits.setdefault(key, Hit(key, str(chain.triggers[key]), effect))
    return _worst_first(hits.values())


def _is_timed(trigger: Trigger, chain: Chain) -> bool:
    upstream = chain.links.with_upstream(chain.followed[trigger.pk]) if trigger.automation == AFTER else ()
    return any(each.next_fire_at and each.job_id in upstream for each in chain.triggers.values())


def impact_of_maintenance(pause: Pause, now: datetime) -> list[Hit]:
    """The pause has not been saved."""
    links, planned = Links(), copy(pause)
    planned.pk = -1
    if not (job_ids := links.job_ids | set(_with_deadlines())):
        return []
    chain = Chain(job_ids, links, now)
    changed = copy(chain)
    changed.pauses = chain.pauses.including([planned])
    return _worst_first(_compare(chain, changed, pause.start, (pause.end or pause.start + _WEEK) + timedelta(days=1)))


def impact_of_edits(edits: Mapping[str, dict[str, Any] | None], now: datetime) -> list[Hit]:
    """`edits` has, by `JOB/NAME`, the `after` of each stored trigger's `Change`."""
    if not edits:
        return []
    links = Links()
    has_deadline = any(after and after["definition"].get("deadline") for after in edits.values())
    job_ids = list({link.upstream_id for link in links.all}.union(_with_deadlines() if has_deadline else ()))
    stored = Trigger.objects.live().filter(job__id__any=job_ids).select_related("job", "schedule") if job_ids else ()
    if not (edited := [trigger for trigger in stored if trigger.has_clock and str(trigger) in edits]):
        return []
    chain = Chain(links.with_downstream(trigger.job_id for trigger in edited), links, now)
    changed = copy(chain)
    moved = {
        each.pk: _retimed(chain.triggers[each.pk], edits[str(each)], now)
        for each in edited
        if each.pk in chain.triggers
    }
    changed.triggers = chain.triggers | moved
    until = _horizon(now, [*edited, *moved.values()], chain)
    return _worst_first(_compare(chain, changed, now, until, is_move=True))


def _with_deadlines() -> Iterable[int]:
    return Trigger.objects.live().filter(deadline_watch__isnull=False).values_list("job", flat=True)


def _retimed(trigger: Trigger, after: dict[str, Any] | None, now: datetime) -> Trigger:
    edited, due = copy(trigger), None
    if after and (timing := after["timing"]):
        edited.schedule = Schedule(definition=timing["schedule"], calendars=timing["calendars"])
        edited.definition, edited.anchor = after["definition"], timing["anchor"]
        edited.run_settings = trigger.run_settings | {"timezone": timing["schedule"].get("timezone", "UTC")}
        due = edited.timing().table.next_after(to_instant(now))
    edited.next_due_at = to_datetime(due) if due else None
    return edited


def _horizon(now: datetime, triggers: list[Trigger], chain: Chain) -> datetime:
    """Look a week ahead, and at least as far as each trigger's next fire."""
    firsts = (next(coming_fires(trigger, now, chain.pauses), None) for trigger in triggers)
    return max([now + _WEEK, *(fire.due for fire in firsts if fire)])


def _compare(chain: Chain, changed: Chain, since: datetime, until: datetime, is_move: bool = False) -> Iterator[Hit]:
    # A day more is played than is compared, so that a run near the end finds the runs that it waits for.
    sides = [Simulation(each, to_micros(since), to_micros(until + timedelta(days=1))) for each in (chain, changed)]
    before, after = [defaultdict[int, dict[int, ExpectedRun]](dict) for _ in sides]
    for played, found in zip(sides, (before, after), strict=True):
        for run in played.runs:
            if run.trigger:
                found[run.trigger.pk][run.due] = run
    dependent = {link.trigger_id for link in chain.links.follows}
    waiting = {link.job_id for link in chain.links.all if not link.trigger_id}
    for key, trigger in changed.triggers.items():
        end = min(to_micros(until) + 1, *(played.known_until(trigger.job_id) for played in sides))
        old, new = ({due: run for due, run in found[key].items() if due < end} for found in (before, after))
        hit = _hit(trigger, old, new, is_move)
        if hit and (hit.missed_deadlines or key in dependent or trigger.job_id in waiting):
            yield hit


def _hit(trigger: Trigger, old: dict[int, ExpectedRun], new: dict[int, ExpectedRun], is_move: bool) -> Hit | None:
    def at(micros: int) -> str:
        return local_moment(to_instant(from_micros(micros)), get_zone(trigger.timezone))

    gone = [run for due, run in old.items() if due not in new]
    added = [run for due, run in new.items() if due not in old] if is_move else []
    # Each run that would differ, with the run whose place it takes.
    pairs = [(old[due], run) for due, run in new.items() if due in old] + list(zip(gone, added, strict=False))
    lost = [] if added else [run for run in gone if run.done]
    stuck = [run for was, run in pairs if was.done and not run.done]
    late = [run for was, run in pairs if run.misses_deadline and not was.misses_deadline]
    # A due time that a new schedule does away with has no deadline.
    late += [run for run in lost if run.deadline and not run.misses_deadline and not is_move]
    first_missed = min((run.deadline for run in late if run.deadline), default=None)

    def at_least(runs: list[ExpectedRun]) -> str:
        """If it goes on to the end of what was looked at, there may be more."""
        return "at least " if runs[-1].due >= max(old) else ""

    sentences = []
    if stuck:
        sentences.append(f"The run due {at(stuck[0].due)} would not succeed. {obstacle(stuck[0])}")
    if lost:
        which = f"{at_least(lost)}{len(lost):,} runs, from the one" if len(lost) > 1 else "the run"
        sentences.append(f"It would lose {which} due {at(lost[0].due)}.")
    shifts = [(run, run.done - was.done) for was, run in pairs if was.done and run.done]
    if shifts := [(run, shift) for run, shift in shifts if abs(shift) >= MINUTE]:
        run, shift = next((each for each in shifts if late and each[0] is late[0]), shifts[0])
        way = "later" if shift > 0 else "earlier"
        done = run.rounded(run.done or 0)
        sentences.append(f"It would be done by {at(done)}, {rough(abs(shift))} {way}.")
    # Once the due time has moved past a deadline's time of day, that means tomorrow, and so is met unnoticed.
    allowed = [(_time_allowed(was), _time_allowed(run)) for was, run in pairs if was.deadline and run.deadline]
    if slipped := next((each for each in allowed if each[1] - each[0] > _HALF_A_DAY), None):
        sentences.append(f"Its deadline would come {rough(slipped[1])} after it is due, and not {rough(slipped[0])}.")
    if first_missed:
        more = f", and {at_least(late)}{len(late) - 1:,} more" if len(late) > 1 else ""
        sentences.append(f"It would miss its deadline of {at(to_micros(first_missed))}{more}.")
    effect = " ".join(sentences)
    return Hit(trigger.pk, str(trigger), effect, len(lost) + len(stuck), len(late), first_missed) if effect else None


def _time_allowed(run: ExpectedRun) -> int:
    return to_micros(run.deadline) - run.due if run.deadline else 0


def _worst_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (not hit.missed_deadlines, not hit.lost_runs, hit.trigger))
