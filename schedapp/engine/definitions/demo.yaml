# The demo. Its jobs print and sleep: they change no file and use no network.
defaults:
  timeout: 10m

jobs:
  - name: queue-heartbeat
    description: Reports the machine's load, to show that jobs are being picked up.
    labels: {area: platform}
    shell: uptime 2>/dev/null || date; sleep 1
    triggers:
      - {name: frequent, every: 10s}

  - name: orders-pipeline
    description: Four steps, two of them side by side.
    labels: {area: data}
    steps:
      - name: extract
        shell: |
          echo "Orders from $SCHEDAPP_INTERVAL_START to $SCHEDAPP_INTERVAL_END"
          for page in 1 2 3 4; do echo "Fetched page $page of 4"; sleep 1; done
      - {name: validate, needs: [extract], shell: echo "Checking totals"; sleep 3}
      - {name: enrich, needs: [extract], shell: echo "Adding regions"; sleep 6}
      - {name: load, needs: [validate, enrich], shell: echo "Loading"; sleep 3; echo "Done"}
    triggers:
      - {name: regular, cron: "*/3 * * * *", timezone: Europe/Berlin}

  - name: orders-warehouse
    description: Starts as soon as orders-pipeline has succeeded, with the same due time.
    labels: {area: data}
    shell: echo "Rebuilding the tables for $SCHEDAPP_INTERVAL_END"; sleep 20
    triggers:
      - {name: loaded, after: orders-pipeline}

  - name: orders-report
    description: The end of the chain, with a deadline. Try pausing orders-pipeline.
    labels: {area: data}
    shell: echo "Writing the report"; sleep 10
    triggers:
      - {name: rebuilt, after: orders-warehouse, deadline: 2m}

  - name: partner-feed-import
    description: Fails on purpose, after one retry, because its file never arrives.
    labels: {area: data}
    shell: |
      echo "Looking for the partner's file"
      sleep 2
      cat "incoming/prices-$SCHEDAPP_DATE.csv"
    retries: 1
    retry_delay: 3s
    triggers:
      - {name: regular, cron: "*/5 * * * *", timezone: America/Chicago}

  - name: search-reindex
    description: Slow on purpose. Open a run to watch its log grow. Its charts start with sample figures.
    labels: {area: platform}
    shell: |
      shard=1
      while [ "$shard" -le 48 ]; do echo "Indexing shard $shard of 48"; sleep 2; shard=$((shard + 1)); done
    triggers:
      - {name: regular, every: 2m}

  - name: exchange-rates
    description: One job with a trigger for each market's zone and inputs.
    labels: {area: finance}
    shell: echo "Refreshing $SCHEDAPP_INPUT_CURRENCY"; sleep 5
    inputs: {currency: GBP}
    triggers:
      - {name: london, cron: "* * * * *", timezone: Europe/London}
      - {name: tokyo-open, cron: "0 9 * * MON-FRI", timezone: Asia/Tokyo, inputs: {currency: JPY}}

  - name: ledger-close
    description: >-
      Due at 02:30 in New York, a time that does not exist on the night that the clocks go forward. Its
      charts start with sample figures.
    labels: {area: finance}
    shell: echo "Closing the ledger for $SCHEDAPP_INTERVAL_DATE"; sleep 20
    triggers:
      - {name: nightly, cron: "30 2 * * *", timezone: America/New_York}

  - name: disk-usage-check
    description: Prints how full the disk is.
    labels: {area: platform}
    shell: df -h .; sleep 2
    triggers:
      - {name: regular, every: 45s}

  - name: sales-digest
    description: Weekday mornings in Sydney.
    labels: {area: sales}
    shell: echo "Writing the digest for $SCHEDAPP_DATE"; sleep 8
    triggers:
      - {name: weekdays, cron: "0 8 * * MON-FRI", timezone: Australia/Sydney}
