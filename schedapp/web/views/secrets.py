"""Secrets can be set and deleted here, and never read."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from schedapp.engine.access import Role
from schedapp.engine.secrets.store import delete_secret, set_secret
from schedapp.models.clock import current_time
from schedapp.reports.catalog.secrets import list_secrets
from schedapp.spec.problems import InvalidInput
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
        try:
            set_secret(name, as_pasted(form.cleaned_data["value"]), request.actor, current_time())
            messages.success(request, f"Saved {name}. Steps that start from now on get this value.")
            return redirect("schedapp:secrets")
        except InvalidInput as error:
            form.refuse(error)
    return render(request, "schedapp/secrets/list.html", {"secrets": list_secrets(), "form": form})


@needs(Role.ADMIN)
@action
def delete(request: Request) -> str:
    name = request.POST.get("name", "")
    delete_secret(name, request.actor, current_time(), confirmed=True)
    return f"Deleted {name}."
