jobs:
  - name: count-orders
    description: Counts the orders that are waiting to be shipped.
    shell: |
      count=$(grep -c waiting orders.csv)
      echo "$count orders are waiting"
    triggers:
      - {name: often, every: 15s}
