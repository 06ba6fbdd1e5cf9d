# A schedule runs nothing until a scheduled job uses it.
name: my-schedule
description: Once an hour
# startTime: "2030-01-01T00:00:00Z"  # Without it, one second after deployment.
# endTime: "2031-01-01T00:00:00Z"
repeatInterval:
  type: TimeUnit
  payload:
    count: 1
    unit: Hour  # Second, Minute, Hour or Day.
    # repeatCount: 10  # The number of fires in all.
  # Or instead:
  # type: Cron
  # payload:
  #   expression: "0 30 9 ? * MON-FRI *"
  #   timeZone: Europe/London
