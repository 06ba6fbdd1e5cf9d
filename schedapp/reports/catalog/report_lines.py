"""The lines that make a crontab, a unit, a manifest or a workflow report to an external job's address.

In each, a report that cannot be delivered neither keeps the job from running nor changes its result.
`importers/commands.py` takes them out again when a job is moved.
"""

from textwrap import dedent
from typing import NamedTuple

from schedapp.models import Job
from schedapp.spec.external import REPORT_COMMAND as _CURL
from schedapp.timetable.cron.pattern import PRESETS


class Lines(NamedTuple):
    key: str
    title: str
    advice: str
    text: str


def report_lines(job: Job, address: str) -> list[Lines]:
    schedules = job.triggers.filter(deleted_at=None).order_by("id").values_list("schedule__definition", flat=True)
    crons = (each.get("cron", "") for each in schedules[:1])
    cron = next((each for each in crons if len(each.split()) == 5 or each in PRESETS), "SCHEDULE")
    in_crontab, in_unit = address.replace("%", r"\%"), address.replace("%", "%%")
    crontab = (
        f'{cron} u={in_crontab}; r() {{ {_CURL} "$@"; }}; r "$u/start?rid=$$"; '
        """o=$( (COMMAND) 2>&1 ); s=$?; printf '\\%s' "$o" | r --data-binary @- "$u/$s?rid=$$\""""
    )
    result = '[ "$$SERVICE_RESULT" = success ] && s=0 || s=fail'
    unit = f"""\
        [Service]
        ExecStartPre=-{_CURL} {in_unit}/start?rid=${{INVOCATION_ID}}
        ExecStopPost=-sh -c '{result}; {_CURL} {in_unit}/$$s?rid=$$INVOCATION_ID'"""
    manifest = f"""\
        command: [/bin/sh, -c]
        args:
          - |
            u={address}
            {_CURL} "$u/start?rid=$HOSTNAME"
            (COMMAND); s=$?
            {_CURL} "$u/$s?rid=$HOSTNAME"
            exit $s"""
    rid = "rid=${{ github.run_id }}-${{ github.run_attempt }}"
    workflow = f"""\
        steps:
          - run: {_CURL} "${{{{ secrets.SCHEDAPP_PING }}}}/start?{rid}"
            continue-on-error: true
          # The job's own steps go here.
          - run: {_CURL} "${{{{ secrets.SCHEDAPP_PING }}}}/${{{{ job.status == 'success' && '0' || 'fail' }}}}?{rid}"
            if: always()
            continue-on-error: true"""
    return [
        Lines("crontab", "Crontab", "Put the job's command in place of COMMAND. Its output becomes the log.", crontab),
        Lines("unit", "systemd unit", "Add this with systemctl edit NAME.service.", dedent(unit)),
        Lines(
            "manifest", "Kubernetes manifest", "For the CronJob's container, whose image needs curl.", dedent(manifest)
        ),
        Lines("workflow", "GitHub workflow", "Store the address as the secret SCHEDAPP_PING.", dedent(workflow)),
    ]
