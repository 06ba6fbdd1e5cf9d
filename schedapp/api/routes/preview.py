"""Try a schedule without saving it."""

from schedapp.api.router import VIEWER, Request, Router
from schedapp.models import Calendar
from schedapp.models.lookup import find_job
from schedapp.reports.history.usual_times import usual_duration, usual_step_durations
from schedapp.spec.preview.answer import PreviewAnswer, PreviewQuestion, answer

router = Router(tags=["preview"])


@router.post("/preview", auth=VIEWER, response=PreviewAnswer)
def preview_schedule(request: Request, question: PreviewQuestion) -> PreviewAnswer:
    """A schedule's sentence, coming fires and warnings. Nothing is saved."""
    calendars = dict(Calendar.objects.filter(name__in=question.calendar).values_list("name", "definition"))
    job = find_job(question.job) if question.job else None
    steps = job.current.steps if job else []
    return answer(question, request.now, calendars, steps, usual_duration(job), usual_step_durations(job))
