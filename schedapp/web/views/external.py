"""What an editor can do about an external job's reports."""

from schedapp.engine.access import Role
from schedapp.engine.external.corrections import use_grace, use_zone
from schedapp.engine.webhooks.addresses import ping_address_for
from schedapp.models.job import WITHOUT_FILE
from schedapp.models.lookup import find_job
from schedapp.spec.problems import InvalidInput
from schedapp.web.actions import action
from schedapp.web.lookup import trigger_or_404
from schedapp.web.middleware.access import Request


@action(Role.EDITOR)
def make_address(request: Request, name: str) -> str:
    rotate = "rotate" in request.POST
    ping_address_for(find_job(name), request.actor, request.now, rotate=rotate)
    return "The old address no longer works. Paste the new one." if rotate else "Paste its address where the job runs."


@action(Role.EDITOR)
def correct(request: Request, pk: int) -> str:
    trigger = trigger_or_404(pk)
    if zone := request.POST.get("timezone"):
        use_zone(trigger, zone, request.actor, request.now)
        done = f"{trigger} is now in {zone}."
    elif grace := request.POST.get("grace"):
        use_grace(trigger.job, grace, request.actor, request.now)
        done = f"{trigger.job} now has a grace of {grace}."
    else:
        raise InvalidInput("Choose a zone or a grace.")
    return done if trigger.source in WITHOUT_FILE else f"{done} Change {trigger.source} too."
