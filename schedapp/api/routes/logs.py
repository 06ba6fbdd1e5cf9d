"""What attempts printed."""

import codecs
from datetime import datetime
from typing import Any, Literal

from django.http import StreamingHttpResponse
from ninja import Query
from pydantic import Field

from schedapp.api.router import VIEWER, Request, Router
from schedapp.api.schemas import Id, Shape, Term, fill
from schedapp.engine.access import attempt_for
from schedapp.reports.history.logs import (
    LogLine,
    cut_notice,
    download_log,
    log_after,
    removal_notice,
    search_log,
    unsearched_notice,
)

router = Router(tags=["runs"])


class LogQuery(Shape):
    after: Id = Field(0, description="The `next` of the last reply.")
    stream: Literal["", "stdout", "stderr"] = ""
    search: Term = Field("", description="Instead, the first 500 lines that show this text, ignoring colours.")


class LineOut(Shape):
    number: int = Field(description="Pieces with the same number are parts of one line.")
    at: datetime
    stream: str
    text: str = Field(description="With its line break, if that has been written.")


class LogOut(Shape):
    items: list[LineOut]
    next: int
    more: bool = Field(description="More is stored already. Otherwise, poll until the attempt has finished.")
    removed: str = Field(description="Empty, or a sentence that says what was removed, or could not be searched.")


def _show(line: LogLine) -> dict[str, Any]:
    notice = f"\n[{cut_notice(line.cut_before)}]\n" if line.cut_before else ""
    return fill(LineOut, line, text=notice + line.data.decode(errors="replace"))


@router.get("/attempts/{attempt_id}/log", auth=VIEWER, response=LogOut)
def read_log(request: Request, attempt_id: int, wanted: Query[LogQuery]) -> Any:
    """Up to 500 lines of an attempt's log."""
    attempt = attempt_for(request.auth, attempt_id)
    removed = unsearched_notice(attempt) if wanted.search else removal_notice(attempt, wanted.after)
    if wanted.search:
        found = search_log(attempt_id, wanted.search, wanted.stream)
        return {"items": [_show(line) for line in found], "next": 0, "more": False, "removed": removed}
    page = log_after(attempt_id, wanted.after, wanted.stream)
    end = page.end
    if page.lines and not attempt.finished_at and (last := page.lines[-1]).end == end:
        # Half a character waits for its other half.
        last.data = last.data[: codecs.utf_8_decode(last.data, "replace", False)[1]]
        end = last.end
    items = [_show(line) for line in page.lines if line.data]
    return {"items": items, "next": end, "more": page.has_more, "removed": removed}


_BYTES = {"responses": {200: {"description": "The log", "content": {"application/octet-stream": {}}}}}


@router.get("/attempts/{attempt_id}/log/raw", auth=VIEWER, openapi_extra=_BYTES)
def read_raw_log(request: Request, attempt_id: int) -> StreamingHttpResponse:
    """The whole log, byte for byte."""
    return StreamingHttpResponse(
        download_log(attempt_for(request.auth, attempt_id)), content_type="application/octet-stream"
    )
