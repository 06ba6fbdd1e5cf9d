"""A job's steps by its last runs, under bars for how long each took."""

from datetime import datetime
from html import escape
from urllib.parse import quote

from django.core.paginator import Paginator
from django.db.models import F
from django.db.models.lookups import IsNull
from django.utils.safestring import SafeString

from schedapp.models import Attempt, Job, Run
from schedapp.models.enums import RunState, outcome_of
from schedapp.reports.history.work_so_far import add_work_so_far
from schedapp.web.presenters import times
from schedapp.web.presenters.run import state_name

RUNS = 40
STEPS_A_PAGE = 30
BAR_HEIGHT = 64
_SHORTEST_BAR, _SHORTEST_FAILURE = 3, 12


class RunGrid:
    def __init__(self, job: Job, now: datetime, page: str | None) -> None:
        runs = job.runs.history().only("job", "state", "reason", "count", "scheduled_for", "worked")
        self.runs = list(runs.order_by("-scheduled_for", "-id")[:RUNS])[::-1]
        add_work_so_far(self.runs, now)
        names = list(job.current.plan.steps)
        self.has_steps = len(names) > 1
        self.page = Paginator(names, STEPS_A_PAGE).get_page(page)
        self.longest = max(map(_seconds, self.runs), default=0)

    def bars(self) -> SafeString:
        return SafeString("".join(map(self._bar, self.runs)))

    def marks(self) -> SafeString:
        return SafeString("".join(_cell(run, "", run.outcome) for run in self.runs))

    def rows(self) -> SafeString:
        """Build the HTML here, because a template is too slow over a thousand cells."""
        attempts = Attempt.objects.of_steps().filter(run__in=self.runs, step__in=list(self.page), current=True)
        states = {
            (run_id, step): state_name(outcome_of(state, reason), waits_for, has_started)
            for run_id, step, state, reason, waits_for, has_started in attempts.values_list(
                "run_id", "step", "state", "reason", "waits_for", IsNull(F("started_at"), False)
            )
        }
        rows = []
        for name in self.page:
            heading = f'<span class="grid-name" title="{escape(name)}">{escape(name)}</span>'
            cells = "".join(_cell(run, name, states.get((run.pk, name))) for run in self.runs)
            rows.append(f'<div class="grid-row">{heading}{cells}</div>')
        return SafeString("".join(rows))

    def _bar(self, run: Run) -> str:
        seconds, least = _seconds(run), _SHORTEST_FAILURE if run.state == RunState.FAILED else _SHORTEST_BAR
        height = max(least, round(BAR_HEIGHT * seconds / self.longest) if self.longest > 0 else 0)
        label = f"{run.count:,} due times {run.state}, from" if run.count > 1 else f"Run {run.pk} {run.outcome},"
        label += f" {times.absolute(run.scheduled_for)}"
        if run.duration is not None:
            label += f", {times.duration(seconds)}"
        return (
            f'<a class="grid-bar is-{run.outcome}" href="?run={run.pk}" data-run="{run.pk}"'
            f' aria-label="{label}" data-tip><svg aria-hidden="true">'
            f'<rect x="3" y="{BAR_HEIGHT - height}" width="14" height="{height}" rx="2"/></svg></a>'
        )


def _seconds(run: Run) -> float:
    return run.duration.total_seconds() if run.duration else 0


def _cell(run: Run, step: str, state: str | None) -> str:
    if state is None:
        return '<span class="cell"></span>'
    subject = f"Run {run.pk}, {escape(step)}" if step else f"Run {run.pk}"
    label = f"{subject}: {state.replace('_', ' ')}"
    return (
        f'<a class="cell is-{state}" href="?run={run.pk}&amp;step={quote(step)}" data-run="{run.pk}" tabindex="-1"'
        f' aria-label="{label}" data-tip></a>'
    )
