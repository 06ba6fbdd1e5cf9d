"""The preview beside a form."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from zoneinfo import ZoneInfo

from schedapp.reports.upcoming.chains.impact import Hit
from schedapp.reports.upcoming.fire_diff import FireDiff
from schedapp.spec.preview.fires import Preview
from schedapp.spec.preview.step_starts import StepStart, UsualSteps
from schedapp.spec.preview.window_warnings import window_warnings
from schedapp.timetable.lint.findings import Finding, Fix
from schedapp.web.editor import preview_charts
from schedapp.web.editor.job_form import JobForm
from schedapp.web.editor.schedule_form import ScheduleForm
from schedapp.web.middleware.display_zone import shown_zone
from schedapp.web.presenters.times import city_of


@dataclass
class Panel:
    preview: Preview
    form: ScheduleForm | None = None  # Unset where the schedule cannot be changed from this page.
    others: Sequence[ZoneInfo] = ()
    delay: int = 0
    diff: FireDiff | None = None
    steps: UsualSteps = field(default_factory=UsualSteps)
    job_form: JobForm | None = None  # Unset where the steps cannot be changed from this page.
    notes: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)

    @property
    def zones(self) -> list[ZoneInfo]:
        """The zones shown beside the schedule's own: the viewer's, and any that were asked for."""
        wanted = [shown_zone(), *self.others]
        return [zone for zone in dict.fromkeys(wanted) if zone.key != self.preview.spec.timezone]

    @property
    def cities(self) -> list[str]:
        """The zones' city names, the schedule's own first."""
        return [city_of(zone.key) for zone in [self.preview.table.zone, *self.zones]]

    @property
    def rows(self) -> list[preview_charts.FireRow]:
        return preview_charts.fire_rows(self.preview, self.zones, self.delay)

    @property
    def weeks(self) -> list[list[preview_charts.DayCell]]:
        return preview_charts.dot_calendar(self.preview)

    @property
    def starts(self) -> list[StepStart]:
        """When the next run's steps that have windows will start."""
        return self.steps.starts(self.preview.fires[0], self.preview.spec.timezone) if self.preview.fires else []

    @cached_property
    def window_warnings(self) -> list[Finding]:
        return window_warnings(self.preview, self.steps, may_move=self.form is not None)

    @property
    def cards(self) -> list[tuple[Finding, preview_charts.HourStrip | None, str]]:
        """Each warning, with the picture of its clock change and the JSON of its fix."""
        findings: list[Finding] = []
        for finding in self.preview.warnings:  # Next year's clock change would only say the same again.
            if not (finding.effect and any(earlier.code == finding.code for earlier in findings)):
                findings.append(finding)
        findings += self.window_warnings
        return [
            (finding, preview_charts.hour_strip(finding.effect) if finding.effect else None, self.fix_json(finding.fix))
            for finding in findings
        ]

    @property
    def raw_texts(self) -> str:
        """What to put in hidden fields, so that turning to another kind of schedule keeps what it can of this one."""
        return json.dumps(self.form.raw_texts() if self.form else {"timezone": self.preview.spec.timezone})

    def fix_json(self, fix: Fix | None) -> str:
        """Return the texts that a fix puts in the fields, by name, or nothing if this page cannot apply it."""
        form = self.job_form if fix and fix.step else self.form
        texts = form.texts_after(fix) if fix and form else {}
        return json.dumps(texts) if texts else ""
