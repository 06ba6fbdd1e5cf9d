"""A trigger's controls, apart from its schedule."""

from schedapp.models import Job
from schedapp.web.editor.definition_form import Control, Option, Section
from schedapp.web.editor.fields import VALUES, YES_NO
from schedapp.web.editor.step_fields import YES_OR_NO, pairs

_MOST_REVISIONS = 50
_MISSED = [
    Option("latest", "Run the latest", "One run makes up for the outage; the rest are recorded as missed."),
    Option("skip", "Run none", "All are recorded as missed, and it waits for the next due time."),
    Option("all", "Run every one", "Oldest first, one at a time. A start in the past is caught up too."),
]
_OVERLAP = [
    Option("skip", "Skip the new run", "It is recorded, naming the run that was in the way."),
    Option("queue", "Queue it", "It starts when the last one ends. Up to 10 wait, then more are skipped."),
    Option("replace", "Replace the old run", "The old run is cancelled."),
    Option("allow", "Run both", "They run side by side."),
]
_WAIT = Option("", "Wait its turn", "Nothing is dropped: it starts when the last one ends.")
_STILL_GOING = "If the last run is still going"
_POLICIES = [
    Control("missed", "If due times were missed", "", "choices", options=_MISSED, default="latest", wide=True),
    Control(
        "overlap",
        _STILL_GOING,
        widget="choices",
        options=_OVERLAP,
        default="skip",
        needs={"missed": ["latest", "skip"]},
        wide=True,
    ),
    Control(
        "overlap",
        _STILL_GOING,
        widget="choices",
        options=[_WAIT, *_OVERLAP],
        needs={"missed": ["all"]},
        wide=True,
        alias="overlap_in_catch_up",
    ),
    Control("max_late", "Give up on a run that has not started within", placeholder="No limit", wide=True),
]


def _switch(key: str, label: str, hint: str, default: str = "no") -> Control:
    return Control(key, label, hint, "check", YES_NO, default=default, wide=True)


def trigger_sections(job: Job | None, is_new: bool) -> list[Section]:
    """The policies, the trigger's own settings, and what it overrides."""
    revisions = job.revisions.order_by("-number").values_list("number", "created_by")[:_MOST_REVISIONS] if job else []
    pins = [Option("", "Always the latest"), *(Option(str(n), f"Revision {n}, by {by}") for n, by in revisions)]
    active = [_switch("auto_activate", "Active once saved", "Otherwise it is made paused.", "yes")] if is_new else []
    own = [
        Control("name", "Trigger name", "" if is_new else "It keeps its runs and pauses under a new name."),
        Control("description", "Trigger description"),
        *([Control("revision", "Revision of the job", "", "select", options=pins)] if job else []),
        _switch("wait_for_interval", "Wait for a whole interval", "The first run comes when the first interval ends."),
        *active,
    ]
    overrides = [
        pairs("inputs", "Inputs for this trigger", "They are laid over the job's.", "region=us", codec=VALUES),
        Control("trigger_time_input_key", "Input that gets the due time", wide=True, mono=True),
        pairs("env_vars", "Variables for this trigger", "", "REGION=us"),
        Control("queue", "Queue for this trigger", placeholder="The job's"),
        Control("interruptible", "Interruptible for this trigger", "", "select", YES_NO, YES_OR_NO),
        _switch("overwrite_cache", "Overwrite the cache", "Cached steps run again and replace their output."),
        pairs("labels", "Labels for this trigger", "", "shift=night"),
        pairs("annotations", "Annotations", "", "ticket=OPS-12"),
        pairs("custom_context", "Custom context", "Job code can read these.", "tenant=north"),
    ]
    title = "Trigger name and activation" if is_new else "Name, revision and intervals"
    return [Section("", _POLICIES), Section(title, own), Section("Overrides for this trigger", overrides)]
