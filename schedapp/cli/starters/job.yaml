jobs:
  - name: hello
    description: Says when it was due.
    shell: echo "Hello, $SCHEDAPP_INPUT_WHO. This run was due at $SCHEDAPP_SCHEDULED_FOR."
    inputs: {who: world}
    retries: 2
    timeout: 10m
    triggers:  # Leave these out for a job that runs only on demand.
      - name: weekday-mornings
        cron: "0 9 * * MON-FRI"  # Or `every: 10m`, or `at: 2030-01-01 09:00`.
        timezone: UTC
