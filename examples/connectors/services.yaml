# The two connectors that ship with schedapp. Set the secrets job-service-token and celery-broker first.
jobs:
  - name: train-model
    connector:
      type: http_job
      config:
        url: https://jobs.example.com/v1/jobs
        output_field: result
      secrets: {token: JOB_TOKEN}
      poll_every: 1s
    secrets: {JOB_TOKEN: job-service-token}
    inputs: {epochs: 3}
    timeout: 2h

  - name: send-invoices
    connector:
      type: celery
      config: {task: shop.invoice, kwargs: {customer: 7}, queue: billing, expires: 10m}
      secrets: {broker: BROKER_URL}
    secrets: {BROKER_URL: celery-broker}
