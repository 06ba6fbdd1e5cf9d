"""The cards that say which tool's spelling a schedule's form holds."""

import json
from contextlib import suppress
from typing import NamedTuple

from schedapp.spec.pasted import shown_readings
from schedapp.spec.problems import InvalidInput
from schedapp.spec.schedule import KINDS, ScheduleSpec
from schedapp.timetable.foreign.reading import Reading
from schedapp.web.editor.definition_form import DefinitionForm


class ReadingCard(NamedTuple):
    reading: Reading
    description: str
    texts: str  # What its button puts in the fields, as JSON. It is empty if they hold that already.


def reading_cards(form: DefinitionForm, seed: str, takes_command: bool) -> list[ReadingCard]:
    kind, cards = form["kind"].data, []
    typed = {kind: form[kind].data} if kind in KINDS else {}
    with suppress(InvalidInput):  # The form reports it.
        for reading in shown_readings(typed, seed):
            texts = reading_texts(form, reading)
            if reading.command and takes_command:
                texts |= {"job.action": "shell", "job.shell": reading.command}
            description = f"{ScheduleSpec.parse(reading.keys).describe()}."
            cards.append(ReadingCard(reading, description, "" if reading.keys == typed else json.dumps(texts)))
    return cards


def reading_texts(form: DefinitionForm, reading: Reading) -> dict[str, str]:
    """Return what the form's fields hold once the pasted text has made way for this reading."""
    texts = {key: form[key].field.to_text(value) for key, value in reading.keys.items()}
    return {form["kind"].data: "", "kind": next(kind for kind in KINDS if kind in texts)} | texts
