"""Django's admin. Like the dashboard, it parses, calls `engine` or `reports`, and renders. It saves no model itself."""

from django.contrib import admin

from schedapp.admin.jobs import JobAdmin
from schedapp.admin.runs import RunAdmin
from schedapp.admin.schedules import ScheduleAdmin
from schedapp.admin.triggers import TriggerAdmin
from schedapp.models import Job, Run, Schedule, Trigger


def register(site: admin.AdminSite) -> None:
    site.register(Job, JobAdmin)
    site.register(Schedule, ScheduleAdmin)
    site.register(Trigger, TriggerAdmin)
    site.register(Run, RunAdmin)


register(admin.site)
