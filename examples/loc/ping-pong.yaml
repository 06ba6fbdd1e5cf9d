name: ping-pong
description: Two jobs on one schedule
scheduleId: three-times  # An id works too, as it does for a pid.
dataProcessPids:
  - pid: ping
    revision: latest
  - pid: pong
    revision: 1
