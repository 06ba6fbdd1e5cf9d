"""Reads and stores the list that a fan-out goes over, and gathers its items' outputs into another."""

import hashlib
import json
from typing import Any

from schedapp.engine.execution.enqueue import lane_of
from schedapp.engine.secrets.store import decrypt, encrypt, encryptor
from schedapp.models import Attempt, FanOut, sql
from schedapp.models.attempt import split_lane
from schedapp.models.fan_out import ITEMS_IN_BATCH
from schedapp.models.fields import from_micros, to_json
from schedapp.models.queries import fan_outs as queries
from schedapp.models.queries.attempts import step_outputs
from schedapp.models.queries.chains import outputs_of
from schedapp.models.rows import AttemptRow
from schedapp.models.workers import known_workers
from schedapp.runner.values import megabytes
from schedapp.spec.events import output_parameters
from schedapp.spec.fan_out import InputSource, read_items

MAX_GATHERED_SIZE = 32_000_000  # Characters of JSON.
WORKERS = "workers"  # In the settings of an `on_each_worker` fan-out: its list.


class UnfitList(Exception):
    """The message is the step's reason."""


def store_list(attempt: AttemptRow, now: int) -> None:
    """Make the `FanOut` for a step's own attempt. Items that a retry kept are set aside if the list is another."""
    run, source = attempt.run, attempt.step.for_each
    settings, sealed = dict(run.settings), None
    value: Any
    if attempt.step.on_each_worker:
        what, value = "its workers", _workers_for(attempt, now)
        settings[WORKERS] = value
    elif isinstance(source, InputSource):
        settings["inputs"] = dict(settings.get("inputs", {}))
        what, value = f"the input {source.input}", settings["inputs"].pop(source.input, None)
        followed = settings["upstream"] = dict(settings.get("upstream", {}))
        if job := {name: job for job, name in output_parameters(followed).items()}.get(source.input):
            key = followed.pop(job)
            if not key:
                raise UnfitList(f"It runs for each item of the output of {job}, which is not given to other teams.")
            if isinstance(key, dict):
                raise UnfitList(f"It runs for each item of the output of {job}, which is a map of its steps' outputs.")
            output, sealed = outputs_of([key], run.job_id).get(key, (None, None))
            what, value = f"the output of {job}", json.loads(output or "null")
    elif isinstance(source, str):
        output, sealed = step_outputs(run.id, [source])[source]
        what, value = f"the output of {source}", json.loads(output or "null")
    else:
        what, value = "its list", source
    unmasked, secrets = json.loads(decrypt(sealed)) if sealed else ("", [])
    try:
        items = read_items(json.loads(unmasked) if sealed else value)
    except ValueError as error:
        raise UnfitList(f"It runs for each item of {what}, which {error}.") from None
    shown = _masked(value, len(items)) if sealed else items
    starts = range(0, len(items), ITEMS_IN_BATCH)
    batches = [to_json(shown[start : start + ITEMS_IN_BATCH]) for start in starts]
    digest = hashlib.sha256("".join(batches).encode()).hexdigest()
    if earlier := FanOut.objects.filter(run_id=run.id, step=attempt.step_name).first():
        if earlier.digest != digest:
            Attempt.objects.items_of(run.id, attempt.step_name).update(current=False)
        earlier.delete()
    fan_out = FanOut.objects.create(
        run_id=run.id,
        step=attempt.step_name,
        attempt_id=attempt.id,
        total=len(items),
        digest=digest,
        settings=settings | ({"sealed_items": True} if sealed else {}),
    )
    seal = encryptor() if sealed else None
    rows: list[sql.Row] = [
        {
            "fan_out_id": fan_out.pk,
            "number": start // ITEMS_IN_BATCH,
            "items": batch,
            "sealed_items": seal and seal(to_json([items[start : start + ITEMS_IN_BATCH], secrets])),
        }
        for start, batch in zip(starts, batches, strict=True)
    ]
    sql.insert_rows("schedapp_itembatch", rows)


def _workers_for(attempt: AttemptRow, now: int) -> list[str]:
    """A retry keeps the list that it had, since a new list would run again where it has succeeded."""
    its_lane = lane_of(attempt.step, attempt.run)
    if not (names := sorted(known_workers(its_lane, from_micros(now)))):
        raise UnfitList(f"It runs on each worker of the queue {split_lane(its_lane).queue}, which has none.")
    earlier = FanOut.objects.filter(run_id=attempt.run.id, step=attempt.step_name).first()
    listed: list[str] = earlier.settings.get(WORKERS, []) if earlier else []
    return names if set(names).isdisjoint(listed) else listed


def _masked(output: object, length: int) -> list[Any]:
    """Masking a shell step's line may have broken the JSON in it."""
    try:
        items = read_items(output)
    except ValueError:
        items = []
    return items if len(items) == length else ["***"] * length


def open_item(attempt: AttemptRow) -> tuple[Any, list[str]]:
    """Return the unmasked item that an attempt is for, and the secrets that its list holds."""
    number, position = divmod(attempt.item - 1, ITEMS_IN_BATCH)
    run = attempt.run
    if not (sealed := run.settings.get("sealed_items") and queries.sealed_batch(run.id, attempt.step_name, number)):
        return json.loads(attempt.item_value or "null"), []
    items, secrets = json.loads(decrypt(sealed))
    return items[position], secrets


def gather_outputs(run_id: int, step: str, total: int, workers: list[str] | None) -> tuple[str, str | None]:
    """Return the step's output, as a list or by worker, and its sealed output. An item that did not succeed is null."""
    if queries.size_of_outputs(run_id, step) > MAX_GATHERED_SIZE:
        limit = megabytes(MAX_GATHERED_SIZE)
        raise UnfitList(f"Its items' outputs are over the limit of {limit} in all; return paths or addresses instead.")
    shown, unmasked, secrets = ["null"] * total, ["null"] * total, set()
    for item, output, sealed in queries.item_outputs(run_id, step):
        shown[item - 1] = unmasked[item - 1] = output or "null"
        if sealed:
            unmasked[item - 1], its_secrets = json.loads(decrypt(sealed))
            secrets.update(its_secrets)
    sealed_list = None if shown == unmasked else encrypt(to_json([_joined(unmasked, workers), sorted(secrets)]))
    return _joined(shown, workers), sealed_list


def _joined(outputs: list[str], workers: list[str] | None) -> str:
    if workers is None:
        return f"[{','.join(outputs)}]"
    return "{" + ",".join(f"{to_json(name)}:{output}" for name, output in zip(workers, outputs, strict=True)) + "}"
