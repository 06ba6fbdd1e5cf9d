pools: {warehouse: 2}
calendars:
  - {name: closed, holidays: [GB-ENG]}
jobs:
  - name: report
    shell: echo "report for $SCHEDAPP_DATE"; echo "naïve warning" >&2
    pool: warehouse
    triggers:
      - {name: paused, cron: "0 6 * * *", timezone: Europe/London, calendar: closed}
      - {name: active, cron: "@yearly"}
  - {name: broken, shell: echo about to fail; exit 3, labels: {team: ops}}
  - {name: uses-secret, shell: 'echo "it is $PASSWORD"; echo "$PASSWORD" > secret.txt', secrets: {PASSWORD: db-password}}
  - {name: stored-code, python: "stored:double", inputs: {n: 21}}
  - name: lenient-script
    shell: |
      echo first
      false
      echo last
  - name: misleading-shebang
    shell: |
      #!/usr/bin/env python3
      word=shell
      echo "run by a $word"
  - {name: killed, shell: 'echo "attempt $SCHEDAPP_ATTEMPT"; test $SCHEDAPP_ATTEMPT = 2 || sleep 600', retries: 1, retry_delay: 0}
  - {name: awaits-retry, shell: test $SCHEDAPP_ATTEMPT = 2, retries: 1, retry_delay: 1h}
  - {name: awaits-file, shell: test -f arrived.txt, sensor: {every: 1h}}
  - name: awaits-run
    steps:
      - {name: wait, wait_for: {job: awaits-file}}
      - {name: then, needs: [wait], shell: echo released}
