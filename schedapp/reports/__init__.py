"""Read-only answers for the pages, the API and the CLI. Each module answers one question.

What will run: `upcoming` for one trigger and `planned` for all of them, on which `agenda`, `forecast`, `quieter`,
`feed` and `clock_changes` build; `diff` and `backfill` for what an edit or a backfill would do.
What ran: `runs`, `recent`, `volume`, `timeline`, `logs`, `job_statistics` and `why`.
What is wrong now: `problems`, `waiting`, `status` and `metrics`.
What is defined: `find`, `search`, `trigger_list`, `revisions`, `export` and `audit`.
"""
