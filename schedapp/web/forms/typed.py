"""Values typed into forms and addresses."""

from django.http import Http404, QueryDict

from schedapp.models import Trigger
from schedapp.models.scope import Scope
from schedapp.spec.problems import InvalidInput, NotFound


def text_in(values: QueryDict, name: str) -> str:
    """Without what no name holds and no database takes."""
    return "".join(letter for letter in values.get(name, "")[:1000] if letter.isprintable()).strip()


def number_in(values: QueryDict, name: str, most: int = 2**62) -> int | None:
    text = text_in(values, name)
    return int(text) if text.isascii() and text.isdigit() and int(text) <= most else None


def scope_in(values: QueryDict) -> Scope:
    try:
        return Scope.of(text_in(values, "job"), text_in(values, "label"))
    except NotFound as error:
        raise InvalidInput(str(error), "job") from None


def trigger_numbered(key: int | None, *, deleted_too: bool = False) -> Trigger:
    triggers = Trigger.objects.all() if deleted_too else Trigger.objects.live()
    if (trigger := triggers.select_related("job", "schedule", "revision").filter(pk=key or 0).first()) is None:
        raise Http404("There is no such trigger.")
    return trigger
