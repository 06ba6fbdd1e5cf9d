# schedapp deploy -f examples/loc
jobs:
  - {name: ping, shell: echo "ping at $SCHEDAPP_SCHEDULED_FOR"}
  - {name: pong, shell: echo "pong at $SCHEDAPP_SCHEDULED_FOR"}
