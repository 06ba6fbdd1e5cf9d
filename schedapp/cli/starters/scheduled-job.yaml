name: my-scheduled-job
description: Runs some jobs on one schedule
scheduleId: my-schedule  # An id or a name from `schedapp schedules list`.
dataProcessPids:
  - pid: hello  # An id or a name from `schedapp jobs list`.
    revision: latest  # Or a number, to keep running that revision.
