"""Django's admin. Like the dashboard, it parses, calls `engine` or `reports`, and renders. It saves no model itself."""

from schedapp.admin.jobs import JobAdmin
from schedapp.admin.runs import RunAdmin
from schedapp.admin.schedules import ScheduleAdmin
from schedapp.admin.sites import Site
from schedapp.admin.triggers import TriggerAdmin
from schedapp.models import Job, Run, Schedule, Trigger

site = Site()
site.register(Job, JobAdmin)
site.register(Schedule, ScheduleAdmin)
site.register(Trigger, TriggerAdmin)
site.register(Run, RunAdmin)
