from itertools import islice
from pathlib import Path

from schedapp.importers.files import files_of, read_files, read_text
from schedapp.importers.options import ImportOptions
from schedapp.importers.result import schedule_of
from schedapp.importers.sources import SOURCES
from schedapp.spec.definitions import Definitions
from schedapp.spec.files.documents import Document
from schedapp.timetable.instants import to_instant
from tests.support.world import utc

EXAMPLES = Path(__file__).parents[2] / "examples/importing"
NOW = utc("2027-01-04 12:00")


def read_as(kind, given, **options):
    """Import text or a path, and check that what would be printed can be deployed."""
    options = ImportOptions.parse(options)
    if isinstance(given, Path):
        found = read_files(SOURCES[kind], files_of(SOURCES[kind], [given]), options, NOW)
    else:
        found = read_text(given, kind, options, NOW)[1]
    assert Document("out.yaml", found.as_yaml().encode()).data() == {"jobs": found.jobs}
    Definitions.parse({"jobs": found.jobs})
    return found


def notices(found):
    return "\n".join(map(str, found.notices))


def fires(job, after, count):
    """The first trigger's due times, in UTC."""
    table = schedule_of(job["triggers"][0]).timetable(to_instant(NOW))
    return [f"{fire:%m-%d %H:%M}" for fire in islice(table.fires(utc(after)), count)]


def first_step(job):
    return Definitions.parse({"jobs": [job]}).jobs[0].resolved_steps()[0]
