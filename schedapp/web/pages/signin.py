"""Signing in and out, and the first administrator."""

from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from schedapp.engine.access import Role
from schedapp.engine.first_admin import create_first_admin, is_setup_token
from schedapp.reports.clock import current_time
from schedapp.spec.problems import InvalidInput
from schedapp.web.access import Request, needs


@needs(Role.NOBODY)
def setup(request: Request) -> HttpResponse:
    token, error = request.GET.get("token", ""), ""
    if not is_setup_token(token):
        return redirect("login")
    if request.method == "POST":
        try:
            name, password = request.POST.get("username", ""), request.POST.get("password", "")
            login(
                request,
                create_first_admin(token, name, password, current_time()),
                "django.contrib.auth.backends.ModelBackend",
            )
            return redirect("/")
        except InvalidInput as refusal:
            error = str(refusal)
    return render(request, "accounts/setup.html", {"error": error})


urlpatterns = [
    path("login/", needs(Role.NOBODY)(LoginView.as_view(template_name="accounts/login.html")), name="login"),
    path("logout/", needs(Role.NOBODY)(LogoutView.as_view()), name="logout"),
    path("setup/", setup, name="setup"),
]
