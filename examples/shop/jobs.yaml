# The shop's own code, run in place. Deploy with: ./manage.py schedapp deploy -f jobs.yaml
source: shop
jobs:
  - name: remind
    description: Asks for payment of one order. Placing the order delays a run of this by a day.
    python: shop.jobs:remind
    parameters: [{name: order, type: int, required: true}]
    retries: 2
  - name: tidy
    description: Cancels old unpaid orders, and forgets expired sessions.
    steps:
      - {name: orders, manage: cancel_unpaid --days 7}
      - {name: sessions, manage: clearsessions}
    triggers:
      - {name: nightly, cron: "0 3 * * *"}
