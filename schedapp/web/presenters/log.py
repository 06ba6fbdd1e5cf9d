"""The part of an attempt's log that a request asks for, and how the page gets the rest."""

from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString

from schedapp.models import Attempt
from schedapp.models.clock import current_time
from schedapp.models.installation import retention
from schedapp.reports.history import logs
from schedapp.reports.history.logs import LogLine, LogPage
from schedapp.timetable.wording import counted
from schedapp.web.forms.runs import LogQuery
from schedapp.web.links import attempt_url
from schedapp.web.presenters.terminal import Terminal

_CONTEXT_LINES = 100
_LONGEST_SEARCH = 200


@dataclass
class LogView:
    """Load `attempt` before the lines: only if it had ended by then is nothing more to come."""

    attempt: Attempt
    stream: str = ""
    search: str = ""
    target: int | None = None  # The line that was linked to.
    lines: list[LogLine] = field(default_factory=list)
    growing: list[LogLine] = field(default_factory=list)  # These may still change, so each poll replaces them.
    earlier: str = ""  # The URL of the lines before these.
    later: str = ""  # The URL of the lines after these, for a button.
    poll: str = ""  # The URL of the lines after these, while they are still being printed.
    search_again: str = ""  # The URL of this search, while more lines may yet match.
    removed: str = ""  # Says what the disk had no room for before these lines, or what could not be searched.
    is_behind: bool = False
    is_unchanged: bool = False
    has_jumped: bool = False  # A follower who is over a page behind gets the last lines, in place of all others.

    @classmethod
    def of(cls, attempt: Attempt, parameters: QueryDict) -> "LogView":
        query = LogQuery.lenient(parameters)
        search = (query["q"] or "")[:_LONGEST_SEARCH]
        view = cls(attempt, stream=query["stream"] or "", search=search, target=query["line"])
        if view.search:
            view.removed = logs.unsearched_notice(attempt)
            view.lines = logs.search_log(attempt.pk, view.search, view.stream)
            view.search_again = "" if attempt.finished_at or view.is_full else view._url(q=search)
        elif (before := query["before"]) is not None:
            page = logs.log_before(attempt.pk, before, view.stream)
            view.lines, view.earlier = page.lines, view._earlier(page)
        elif (after := query["after"]) is not None:
            page, seen = logs.log_after(attempt.pk, after, view.stream), query["seen"]
            view.is_unchanged = page.end == seen and not attempt.finished_at
            view.has_jumped = page.has_more and seen is not None and query["follow"]
            if view.has_jumped:
                view._first_page()
            else:
                view._link_to_later_lines(page, by_polling=seen is not None)
                view.removed = logs.removal_notice(attempt, after) if page.lines else ""
        else:
            view._first_page()
        return view

    @property
    def is_full(self) -> bool:
        return len(self.lines) >= logs.PAGE_LINES

    def absence(self) -> str:
        """Say why there are no lines."""
        attempt, days = self.attempt, retention().log_days
        if not attempt.started_at:
            return f"It did not run. {attempt.reason}"
        if (current_time() - attempt.started_at).days >= days:
            return f"Logs are kept for {counted(days, 'day')}, so whatever it printed has been removed."
        return f"It printed nothing on {self.stream}." if self.stream else "It printed nothing."

    def html(self) -> SafeString:
        return self._rows(self.lines)

    def growing_html(self) -> SafeString:
        return self._rows(self.growing)

    def _first_page(self) -> None:
        attempt, start = self.attempt, None
        self.removed = logs.removal_notice(attempt)
        if (
            self.target
            and (start := logs.position_of_line(attempt.pk, max(1, self.target - _CONTEXT_LINES))) is not None
        ):
            page = logs.log_after(attempt.pk, start, self.stream)
            if page.has_more and page.lines and page.lines[-1].number < self.target:  # Very long lines filled it.
                page = logs.log_after(attempt.pk, logs.position_of_line(attempt.pk, self.target) or start, self.stream)
        else:
            page = logs.log_before(attempt.pk, None, self.stream)
        if not attempt.finished_at and attempt.revision.plan.steps[attempt.step].sensor:
            self.growing, self.poll = page.lines, self._url()  # Each check starts its log afresh.
            return
        self.earlier = self._earlier(page)
        self._link_to_later_lines(page, by_polling=start is None)

    def _link_to_later_lines(self, page: LogPage, by_polling: bool) -> None:
        self.lines = page.lines
        if page.has_more and not by_polling:
            self.later = self._url(after=page.end)
        elif page.has_more:
            self.poll, self.is_behind = self._url(after=page.end, seen=page.end), True
        elif not self.attempt.finished_at:
            if page.lines and page.lines[-1].end == page.end and not page.lines[-1].data.endswith(b"\n"):
                self.lines, self.growing = page.lines[:-1], page.lines[-1:]
            self.poll = self._url(after=self.growing[0].position if self.growing else page.end, seen=page.end)

    def _earlier(self, page: LogPage) -> str:
        key = self.attempt.pk
        is_top = page.start <= (logs.first_position(key) or 0) or (
            self.stream and not logs.log_before(key, page.start, self.stream).lines
        )
        return "" if is_top else self._url(before=page.start)

    def _url(self, **query: int | str) -> str:
        return f"{reverse('schedapp:log', args=[self.attempt.pk])}?{urlencode({'stream': self.stream, **query})}"

    def _rows(self, lines: list[LogLine]) -> SafeString:
        """Build the HTML here, because a template takes ten times as long over 500 lines."""
        terminals: dict[str, Terminal] = defaultdict(lambda: Terminal(self.search))
        zone, link, rows, previous = timezone.get_current_timezone(), escape(attempt_url(self.attempt)), [], None
        for line in lines:
            if line.cut_before:
                rows.append(f'<p class="log-note">{logs.cut_notice(line.cut_before)}.</p>')
            number = line.number
            classes = f"line {line.stream} target" if number == self.target else f"line {line.stream}"
            start = f'<div class="{classes}" data-at="{line.position}">'
            if number == previous:
                start += "<span></span><span></span>"
            else:
                start += f'<a id="L{number}" href="{link}&amp;line={number}#L{number}">{number}</a>'
                start += f"<time>{line.at.astimezone(zone):%H:%M:%S}</time>"
            rows.append(f"{start}<code>{terminals[line.stream].html(line.text)}</code></div>")
            previous = number
        return SafeString("".join(rows))
