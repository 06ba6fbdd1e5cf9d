"""The page that says why somebody was not signed in."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def notice(request: HttpRequest, title: str, message: str, status: int) -> HttpResponse:
    return render(request, "schedapp/accounts/notice.html", {"title": title, "message": message}, status=status)
