import re
from pathlib import Path

from schedapp.models.event import DEFINITION_KINDS
from schedapp.reports.history.audit import ADMIN_KINDS, KINDS


def test_the_filter_knows_every_kind_of_entry_that_is_written():
    source = "".join(path.read_text() for path in Path("schedapp").rglob("*.py"))
    written = set(re.findall(r'audit\.(?:record|event)\([^"]*"(\w+)\.\w+"', source))
    assert {"run", "worker"} < written
    # The form adds `team` itself, once there is one.
    assert written | set(DEFINITION_KINDS) <= {*KINDS, *ADMIN_KINDS, "team"}
