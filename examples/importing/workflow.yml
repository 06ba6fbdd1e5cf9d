name: Nightly tests
on:
  schedule:
    - cron: "17 4 * * 1-5"
    - cron: "17 9 * * 6"
      timezone: America/New_York
  workflow_dispatch:
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: make test
