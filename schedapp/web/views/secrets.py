"""Secrets can be set and deleted here, and never read."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.secrets.store import delete_secret, set_secret
from schedapp.reports.catalog.secrets import list_secrets
from schedapp.spec.secrets import as_pasted
from schedapp.web.actions import action
from schedapp.web.forms.management import SecretForm
from schedapp.web.middleware.access import Request, needs


@needs(Role.ADMIN)
@never_cache
def secrets(request: Request) -> HttpResponse:
    form = SecretForm.for_request(request, initial={"name": request.GET.get("name")})
    if form.is_valid():
        name = form.cleaned_data["name"]
        with form.showing_refusals():
            set_secret(name, as_pasted(form.cleaned_data["value"]), request.actor, request.now)
            messages.success(request, f"Saved {name}. Steps that start from now on get this value.")
            return redirect("schedapp:secrets")
    return render(request, "schedapp/secrets/list.html", {"secrets": list_secrets(), "form": form})


@action(Role.ADMIN)
def delete(request: Request) -> str:
    name = request.POST.get("name", "")
    delete_secret(name, request.actor, request.now, confirmed=True)
    return f"Deleted {name}."
