"""What will run, and why something did not."""

from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated, Any

from ninja import Query
from pydantic import BeforeValidator, Field

from schedapp.api.router import VIEWER, Request, Router
from schedapp.api.schemas import Page, PagingByOffset, Reply, Shape, TeamChoice, Term, fill, read_from
from schedapp.engine.access import Actor
from schedapp.engine.accounts.teams import chosen_teams
from schedapp.models.lookup import find_trigger
from schedapp.models.scope import Scope
from schedapp.reports.history.why import explain
from schedapp.reports.history.why.answer import AnswerCode
from schedapp.reports.upcoming.agenda import Entry, agenda
from schedapp.reports.upcoming.clock_changes import YEAR_OF_DAYS, coming_changes
from schedapp.reports.upcoming.forecast import MOST_DAYS, Minute, Shortage, forecast
from schedapp.reports.upcoming.interruptions import Interruption, interruptions
from schedapp.reports.upcoming.periods import figures_between
from schedapp.reports.upcoming.quiet_minute import quieter_minute
from schedapp.spec.base import ZoneName
from schedapp.spec.moments import read_moment
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.days import day_at, day_start
from schedapp.timetable.instants import DAY, to_date, to_datetime, to_instant
from schedapp.timetable.zones import get_zone

router = Router(tags=["planning"])


class TimeRange(Shape):
    start: Term = Field("", description="A time, or a duration from now. Now, if left out.")
    end: Term = Field("", description="A time, a date (which is included), or a duration from the start.")
    timezone: ZoneName = Field("UTC", description="For times without an offset.")
    job: Term = ""
    label: Term = Field("", description="`key=value` or a bare key.")
    team: TeamChoice = ""

    def instants(self, now: datetime, default_length: str, *, past_too: bool = True) -> tuple[int, int]:
        zone = get_zone(self.timezone)
        start = read_moment(self.start, "start", zone, after=now) if self.start else now
        end = read_moment(self.end or default_length, "end", zone, after=start, is_end=True)
        first, last = to_instant(start if past_too else max(start, now)), to_instant(end)
        if not 0 < last - first <= MOST_DAYS * DAY:
            soonest = "later than the start" if past_too else "in the future"
            raise InvalidInput(f"this must be {soonest}, and at most {MOST_DAYS} days after the start", "end")
        return first, last

    def scope(self, actor: Actor) -> Scope:
        return Scope.of(self.job, self.label, chosen_teams(self.team, actor))


class AgendaQuery(PagingByOffset, TimeRange):
    pass


class Hour(Shape):
    at: datetime
    running: int


class ForecastOut(Shape):
    capacity: int = Field(description="Slots of the workers that are alive now.")
    triggers: int
    external: int = Field(description="Those of the triggers whose jobs run elsewhere, and need no slot.")
    unmeasured: int = Field(description="Triggers whose job has no recent success, counted as taking under a minute.")
    expected: int = Field(description="Runs that will follow from `after`. They are counted with the rest.")
    expected_until: datetime | None = Field(description="Set if later ones are left out, for being too many.")
    peak: int = Field(description="The most runs under way in any one minute.")
    minutes_over_capacity: int = Field(description="Those in which a run will wait for a worker or a pool.")
    shortages: list[Shortage] = Field(description="The pools and queues that will have too few slots.")
    busiest: list[Minute]
    hours: list[Hour] = Field(description="The peak of each UTC hour.")


class DayOut(Shape):
    day: date
    runs: int = Field(description="So far.")
    failed: int
    missed: int = Field(description="Due times that got no run because of an outage or `max_late`.")
    planned: int = Field(description="Runs that are still to start.")
    peak: int = Field(description="The most runs that are expected at once.")
    is_over_capacity: bool


class AnswerOut(Reply):
    code: AnswerCode
    at: datetime
    sentence: str
    count: int = Field(description="How many scheduled times it accounts for.")
    run_id: int | None
    other_run_id: int | None = Field(description="The run that it overlapped.")


class WhyOut(Reply):
    code: AnswerCode = Field(description="That of its answers, or `mixed`.")
    sentence: str
    asked: str = Field(description="How `at` was understood.")
    timezone: str
    schedule: str = Field(description="In words, as it then stood.")
    answers: list[AnswerOut]


class AffectedOut(Reply):
    job: str = read_from("trigger.job")
    trigger: str = read_from("trigger.name")
    timezone: str = read_from("trigger.timing.spec.timezone")
    at: Annotated[datetime, BeforeValidator(to_datetime)] = read_from("effect.change.at")
    code: str = read_from("effect.code")
    message: str = read_from("effect.message")
    paused: bool
    external: bool = read_from("trigger.external")


class ClockChangeOut(Reply):
    at: datetime = Field(description="In the first of its zones to change.")
    day: date
    seconds: int = Field(description="Negative when clocks go back.")
    zones: list[str]
    summary: str
    affected: list[AffectedOut] = read_from("effects")
    unaffected: int


class QuieterOut(Shape):
    cron: str | None = Field(description="Null if no other minute is much quieter.")
    message: str


@router.get("/why", auth=VIEWER, response=WhyOut)
def why(request: Request, trigger: Term, at: Term = "today") -> Any:
    """What became of `JOB/NAME` on a day or at a time, such as `tuesday` or `2027-03-14 02:30`, in its own zone."""
    return explain(find_trigger(trigger), at, request.now)


@router.get("/forecast", auth=VIEWER, response=ForecastOut)
def get_forecast(request: Request, wanted: Query[TimeRange]) -> Any:
    """Expected concurrency against worker capacity, for 7 days unless `end` says otherwise."""
    start, end = wanted.instants(request.now, "7d", past_too=False)
    load = forecast(request.now, start, end, wanted.scope(request.auth))
    hours = range(start // 3600 * 3600, end, 3600)
    return fill(
        ForecastOut,
        load,
        peak=load.peak(start, end),
        minutes_over_capacity=load.minutes_over_capacity(),
        busiest=load.busiest(),
        hours=[{"at": to_datetime(hour), "running": load.peak(hour, hour + 3600)} for hour in hours],
    )


@router.get("/agenda", auth=VIEWER, response=Page[Entry])
def get_agenda(request: Request, wanted: Query[AgendaQuery]) -> Any:
    """Coming fires, and due times that got or will get no run, for a day unless `end` says otherwise.

    A trigger's fires in a row share one item, which has their `count`.
    """
    start, end = wanted.instants(request.now, "1d")
    if start == to_instant(request.now):
        start += 1  # What is due in this very second is no longer coming.
    found = agenda(request.now, start, end + 1, wanted.scope(request.auth), wanted.limit, wanted.after)
    return {"items": found.passed + found.coming, "next": wanted.following(found.total)}


@router.get("/days", auth=VIEWER, response=list[DayOut])
def get_days(request: Request, wanted: Query[TimeRange]) -> Any:
    """The calendar's figures for each whole day that the span touches, which is 7 days unless `end` says otherwise."""
    start, end = wanted.instants(request.now, "7d")
    zone, scope = get_zone(wanted.timezone), wanted.scope(request.auth)
    days = range(day_at(zone, start), day_at(zone, end - 1) + 1)
    edges = [day_start(zone, day) for day in (*days, days.stop)]
    figures = figures_between(request.now, edges, scope, forecast(request.now, edges[0], edges[-1], scope))
    return [{"day": to_date(day), **asdict(each)} for day, each in zip(days, figures, strict=True)]


@router.get("/interruptions", auth=VIEWER, response=list[Interruption])
def get_interruptions(request: Request, wanted: Query[TimeRange]) -> Any:
    """Pauses, and outages of the scheduler, for 7 days unless `end` says otherwise."""
    return interruptions(request.now, *wanted.instants(request.now, "7d"), wanted.scope(request.auth))


@router.get("/clock-changes", auth=VIEWER, response=list[ClockChangeOut])
def clock_changes(
    request: Request, days: Annotated[int, Query(ge=1, le=YEAR_OF_DAYS)] = YEAR_OF_DAYS, team: TeamChoice = ""
) -> Any:
    """Coming clock changes in the zones in use, and what each affected trigger will do."""
    return coming_changes(request.now, days, team_ids=chosen_teams(team, request.auth))


@router.get("/quieter-minute", auth=VIEWER, response=QuieterOut)
def get_quieter_minute(request: Request, cron: Term, timezone: Term = "UTC") -> Any:
    """A minute in the same hours at which a new trigger would meet at most half as many other runs."""
    spec = ScheduleSpec.parse({"cron": cron, "timezone": timezone})
    if quieter := quieter_minute(spec, spec.timetable(to_instant(request.now)), request.now):
        return {"cron": quieter.cron, "message": quieter.message}
    return {"cron": None, "message": "No other single minute of these hours is much quieter."}
