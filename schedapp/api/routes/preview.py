"""Try a schedule without saving it."""

from schedapp.api.access import Needs, Request
from schedapp.api.router import Router
from schedapp.engine.access import Role
from schedapp.models import Calendar
from schedapp.models.clock import current_time
from schedapp.models.lookup import find_job
from schedapp.reports.history.usual_times import usual_times
from schedapp.spec.preview.answer import PreviewAnswer, PreviewQuestion, answer

router = Router(tags=["preview"])


@router.post("/preview", auth=Needs(Role.VIEWER), response=PreviewAnswer)
def preview_schedule(request: Request, question: PreviewQuestion) -> PreviewAnswer:
    """A schedule's sentence, coming fires and warnings. Nothing is saved."""
    calendars = dict(Calendar.objects.filter(name__in=question.calendar).values_list("name", "definition"))
    job = find_job(question.job) if question.job else None
    usual = usual_times(job, steps_too=True)
    return answer(question, current_time(), calendars, job.current.steps if job else [], usual.run, usual.steps)
