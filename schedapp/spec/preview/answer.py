"""The preview as the API and the command take and give it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, model_validator
from typing_extensions import TypedDict

from schedapp.spec.base import Name, OneOrMany, Text, ZoneName
from schedapp.spec.conditions import WindowSpec
from schedapp.spec.job import ONLY_STEP
from schedapp.spec.pasted import find_pasted, shown_readings, translated
from schedapp.spec.preview.fires import PreviewRequest, calendar_for, preview
from schedapp.spec.preview.step_starts import StepStart, UsualSteps
from schedapp.spec.preview.window_warnings import window_warnings
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import ScheduleSpec
from schedapp.timetable.exclusions import Excluded
from schedapp.timetable.foreign.reading import Reading
from schedapp.timetable.instants import to_datetime
from schedapp.timetable.lint.findings import Finding
from schedapp.timetable.zones import get_zone

MAX_ZONES = 10


class PreviewQuestion(ScheduleSpec, PreviewRequest):
    """A schedule's own keys, and what to show of it."""

    zones: Annotated[list[ZoneName], OneOrMany] = Field([], max_length=MAX_ZONES)
    holidays: Annotated[list[Text], OneOrMany] = []
    weekends: bool = False
    window: WindowSpec | None = None
    job: Name | None = None  # A stored job, whose windows and usual times are used.

    _readings: list[Reading] = PrivateAttr(default_factory=list)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_readings(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        question = validate(data)
        if isinstance(data, dict):
            question._readings = shown_readings(data)
        return question

    @classmethod
    def with_own_spelling(cls, data: dict[str, Any]) -> dict[str, Any]:
        keys = translated(data)
        pasted_key, _ = find_pasted(data)
        for key in (data.keys() & keys.keys()) - {pasted_key}:
            if data[key] is not None and str(data[key]).lower() != str(keys[key]).lower():
                raise InvalidInput(f"the pasted schedule gives {keys[key]} for this; keep one of them", key)
        return keys

    @property
    def readings(self) -> list[Reading]:
        return self._readings

    def check_schedule(self) -> None:
        self.schedule({})

    def schedule(self, calendars: dict[str, Any]) -> ScheduleSpec:
        """Adds to `calendars` the one that `holidays` and `weekends` make."""
        keys = self.own_schedule()
        if self.holidays or self.weekends:
            picked = calendar_for(self.holidays, self.weekends)
            keys["calendar"], calendars[picked.name] = [*self.calendar, picked.name], picked.written()
        return ScheduleSpec.parse(keys)


class FixAnswer(TypedDict):
    label: str
    changes: dict[str, Any]
    step: str | None


class WarningAnswer(TypedDict):
    code: str
    message: str
    at: str
    fix: FixAnswer | None


class ExcludedAnswer(TypedDict):
    at: str
    count: int
    reason: str
    moved_to: str | None


class StartAnswer(TypedDict):
    step: str
    due: str
    starts: str | None
    closes: str


class ReadingAnswer(TypedDict):
    tool: str
    keys: dict[str, Any]
    notes: list[str]
    command: str | None


class PreviewAnswer(TypedDict):
    description: str
    timezone: str
    fires: list[str]
    warnings: list[WarningAnswer]
    excluded: list[ExcludedAnswer]
    zones: dict[str, list[str]]
    starts: list[StartAnswer]
    readings: list[ReadingAnswer]  # Empty unless it was another tool's spelling. The answer is about the first.


def _iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _warning(finding: Finding) -> WarningAnswer:
    fix = finding.fix
    offered = FixAnswer(label=fix.label, changes=fix.changes, step=fix.step) if fix else None
    return {"code": finding.code, "message": finding.message, "at": _iso(finding.at), "fix": offered}


def _excluded(left: Excluded) -> ExcludedAnswer:
    moved_to = _iso(to_datetime(left.moved_to)) if left.moved_to else None
    return {"at": _iso(to_datetime(left.at)), "count": left.count, "reason": left.reason, "moved_to": moved_to}


def _start(start: StepStart) -> StartAnswer:
    starts = _iso(start.starts) if start.starts else None
    return {"step": start.step, "due": _iso(start.due), "starts": starts, "closes": _iso(start.closes)}


def answer(
    question: PreviewQuestion,
    now: datetime,
    calendars: Mapping[str, Any] = {},
    steps: Sequence[dict[str, Any]] = (),
    usual_run: float | None = None,
    usual_steps: Mapping[str, float] = {},
) -> PreviewAnswer:
    known = dict(calendars)
    spec = question.schedule(known)
    usual_run = question.takes or usual_run
    if question.window:
        steps, usual_steps = [{"name": ONLY_STEP, "window": question.window.written()}], {ONLY_STEP: usual_run or 0}
    shown = preview(spec, question.moment(spec, now), question.count, calendars=known, usual_seconds=usual_run)
    usual = UsualSteps(steps, usual_steps)
    return {
        "description": shown.description,
        "timezone": spec.timezone,
        "fires": list(map(_iso, shown.fires)),
        "warnings": [_warning(finding) for finding in [*shown.warnings, *window_warnings(shown, usual)]],
        "excluded": list(map(_excluded, shown.excluded)),
        "zones": {
            name: [fire.astimezone(get_zone(name)).isoformat() for fire in shown.fires] for name in question.zones
        },
        "starts": [_start(start) for due in shown.fires for start in usual.starts(due, spec.timezone)],
        "readings": [
            ReadingAnswer(tool=each.tool, keys=each.keys, notes=list(each.notes), command=each.command)
            for each in question.readings
        ],
    }
