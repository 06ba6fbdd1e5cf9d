import io
import zipfile

from schedapp.models import Bundle, JobRevision
from schedapp.reports.catalog.revisions import code_diff


def revision_with(source):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("job.py", source)
    return JobRevision(steps=[{"code": Bundle.objects.create(digest=source, archive=archive.getvalue()).pk}])


def test_pruned_code_is_not_shown_as_if_every_line_were_new(world):
    old, new = revision_with("limit = 1"), revision_with("limit = 2")
    assert code_diff(old, new)[-2:] == ["-limit = 1", "+limit = 2"]
    Bundle.objects.filter(pk="limit = 1").delete()
    assert code_diff(old, new) == [" The code changed, but is no longer kept for both."]
    assert code_diff(old, old) == []
