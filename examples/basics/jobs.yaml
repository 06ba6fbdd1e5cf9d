# yaml-language-server: $schema=../../docs/definitions.schema.json
# schedapp deploy -f examples/basics && schedapp run sales-report --wait
defaults:
  timezone: Europe/London
  timeout: 10m
  labels: {example: basics}

pools:
  warehouse: 2

calendars:
  - {name: office-closed, weekends: true, holidays: GB-ENG}

schedules:
  - {name: working-mornings, cron: "30 6 * * *", calendar: office-closed}

jobs:
  - name: disk-space
    description: A script beside this file, every quarter of an hour.
    shell: sh disk-space.sh "$SCHEDAPP_INPUT_PATH"
    inputs: {path: /}
    triggers:
      - {name: often, every: 15m}

  - name: sales-report
    description: Three steps, each after the one before; the last runs whatever happened.
    inputs: {region: eu}
    steps:
      - name: total
        python: sales:total
        pool: warehouse
        retries: 2
      - name: publish
        needs: total
        shell: echo "Published the $SCHEDAPP_INPUT_REGION report for $SCHEDAPP_DATE"
      - name: tidy
        needs: publish
        when: all_done
        shell: echo Tidied
    triggers:
      - {name: europe, schedule: working-mornings}
      - {name: america, cron: "30 6 * * MON-FRI", timezone: America/New_York, inputs: {region: us}}
