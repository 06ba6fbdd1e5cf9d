"""A trigger's fields, apart from its schedule."""

from schedapp.models import Job
from schedapp.models.enums import MISSED_LABELS
from schedapp.web.editor.fields import Cards, CheckboxField, ChoiceField, Fields, PairsField, TextField, YesNoField
from schedapp.web.forms.fields import explained

_MOST_REVISIONS = 50
_MISSED = {
    "latest": explained(MISSED_LABELS["latest"], "One run makes up for the outage; the rest are recorded as missed."),
    "skip": explained(MISSED_LABELS["skip"], "All are recorded as missed, and it waits for the next due time."),
    "all": explained(MISSED_LABELS["all"], "Oldest first, one at a time. A start in the past is caught up too."),
}
_OVERLAP = {
    "skip": explained("Skip the new run", "It is recorded, naming the run that was in the way."),
    "queue": explained("Queue it", "It starts when the last one ends. Up to 10 wait, then more are skipped."),
    "replace": explained("Replace the old run", "The old run is cancelled."),
    "allow": explained("Run both", "They run side by side."),
}
_WAIT = {"": explained("Wait its turn", "Nothing is dropped: it starts when the last one ends.")}
_STILL_GOING = "If the last run is still going"
_POLICIES = {
    "missed": ChoiceField("If due times were missed", _MISSED, widget=Cards, initial="latest"),
    "overlap": ChoiceField(_STILL_GOING, _OVERLAP, widget=Cards, initial="skip"),
    "overlap_in_catch_up": ChoiceField(_STILL_GOING, _WAIT | _OVERLAP, widget=Cards, key="overlap"),
    "overlap_of_events": ChoiceField(_STILL_GOING, _WAIT | {"allow": _OVERLAP["allow"]}, widget=Cards, key="overlap"),
    "max_late": TextField("Give up on a run that has not started within", placeholder="No limit", wide=True),
    "deadline": TextField(
        "Deadline",
        placeholder="None",
        wide=True,
        help_text="Alert if a run has not succeeded by a time of day, such as 06:00, or so long after it is due: 2h.",
    ),
}
_OVERRIDES = {
    "inputs": PairsField("Inputs for this trigger", "region=us", "They are laid over the job's.", typed=True),
    "trigger_time_input_key": TextField("Input that gets the due time", wide=True, mono=True),
    "env_vars": PairsField("Variables for this trigger", "REGION=us"),
    "queue": TextField("Queue for this trigger", placeholder="The job's"),
    "interruptible": YesNoField("Interruptible for this trigger"),
    "overwrite_cache": CheckboxField(
        "Overwrite the cache", initial="no", help_text="Cached steps run again and replace their output."
    ),
    "labels": PairsField("Labels for this trigger", "shift=night"),
    "annotations": PairsField("Annotations", "ticket=OPS-12"),
    "custom_context": PairsField("Custom context", "tenant=north", "Job code can read these."),
}


def trigger_fieldsets(job: Job | None, is_new: bool) -> list[tuple[str, Fields]]:
    """Return the policies, the trigger's own settings, and what it overrides."""
    own = {
        "name": TextField("Trigger name", help_text="" if is_new else "It keeps its runs and pauses under a new name."),
        "description": TextField("Trigger description"),
    }
    if job:
        revisions = job.revisions.order_by("-number").values_list("number", "created_by")[:_MOST_REVISIONS]
        pins = {str(number): f"Revision {number}, by {author}" for number, author in revisions}
        own["revision"] = ChoiceField("Revision of the job", {"": "Always the latest"} | pins)
    own["wait_for_interval"] = CheckboxField(
        "Wait for a whole interval", initial="no", help_text="The first run comes when the first interval ends."
    )
    if is_new:
        own["auto_activate"] = CheckboxField(
            "Active once saved", initial="yes", help_text="Otherwise it is made paused."
        )
    title = "Trigger name and activation" if is_new else "Name, revision and intervals"
    return [("", _POLICIES), (title, own), ("Overrides for this trigger", _OVERRIDES)]
