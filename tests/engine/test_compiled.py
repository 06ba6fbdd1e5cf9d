"""A queryset that is compiled once gives what the ORM would, whatever it is called with later."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedapp.models import Run
from schedapp.models.compiled import compiled

HOUR = timedelta(hours=1)


def recent(ids, name, now):
    runs = Run.objects.filter(pk__any=ids, job__name=name, scheduled_for__gt=now - HOUR).exclude(reason="100%")
    return runs.select_related("job").order_by("pk")


def test_it_is_built_once_and_follows_its_arguments(world):
    world.deploy({"jobs": [{"name": name, "shell": "true"} for name in ("a", "b")]})
    ids, built = [world.start(name).pk for name in "aab"], []
    rows = compiled(lambda *arguments: built.append(arguments) or recent(*arguments))
    for arguments, count in [
        ((ids, "a", world.now), 2),
        ((ids[1:], "a", world.now + HOUR / 2), 1),
        ((ids, "b", world.now), 1),
        ((ids, "a", world.now + HOUR), 0),
        (([], "a", world.now), 0),
        ((ids, "%s' OR ''='", world.now), 0),
    ]:
        with CaptureQueriesContext(connection) as queries:
            found = [(run.pk, run.job.name, run.scheduled_for, run.settings) for run in rows(*arguments)]
        assert (len(found), len(queries)) == (count, 1)
        assert found == [(run.pk, run.job.name, run.scheduled_for, run.settings) for run in recent(*arguments)]
    assert len(built) == 1
