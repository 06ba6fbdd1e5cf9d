"""What an attempt printed and returned."""

from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django_htmx.http import HTMX_STOP_POLLING, reswap, retarget

from schedapp.engine.access import Role, attempt_for
from schedapp.models import Attempt
from schedapp.reports.history.logs import download_log
from schedapp.web.middleware.access import Request, needs
from schedapp.web.presenters.log import LogView


@needs(Role.VIEWER)
def log(request: Request, attempt_id: int) -> HttpResponse:
    """Answer a poll with 204 while there is nothing new, and with 286, which ends it, along with the last lines."""
    view = LogView.of(attempt_for(request.actor, attempt_id), request.GET)
    if view.is_unchanged:
        return HttpResponse(status=204)
    is_last = "seen" in request.GET and not view.poll
    context = {"log": view, "is_part": "after" in request.GET or "before" in request.GET}
    response = render(request, "schedapp/runs/lines.html", context, status=HTMX_STOP_POLLING if is_last else 200)
    return reswap(retarget(response, "#log"), "innerHTML") if view.has_jumped else response


@needs(Role.VIEWER)
def download(request: Request, attempt_id: int) -> StreamingHttpResponse:
    attempt = attempt_for(request.actor, attempt_id)
    return StreamingHttpResponse(
        download_log(attempt), "text/plain; charset=utf-8", headers=_download_headers(attempt, "log")
    )


@needs(Role.VIEWER)
def output(request: Request, attempt_id: int) -> HttpResponse:
    attempt = attempt_for(request.actor, attempt_id)
    return JsonResponse(attempt.output, safe=False, headers=_download_headers(attempt, "json"))


def _download_headers(attempt: Attempt, extension: str) -> dict[str, str]:
    item = f"item {attempt.item}" if attempt.item else ""
    name = slugify(f"run {attempt.run_id} {attempt.step} {item} attempt {attempt.number}")
    return {"Content-Disposition": content_disposition_header(True, f"{name}.{extension}") or ""}
