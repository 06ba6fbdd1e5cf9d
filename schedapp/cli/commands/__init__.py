"""Each module has a Typer `app`, whose commands and groups join the `schedapp` command."""

# So that a command starts without loading the others. One that is not here has a module of its own name.
MODULE_OF = {
    command: module
    for module, commands in {
        "backfills": ["backfill"],
        "database": ["backup", "restore", "copy-from-sqlite"],
        "deploy": ["export", "schema", "init"],
        "importing": ["import"],
        "lending": ["exec"],
        "one_off": ["skip", "skipped", "maintenance"],
        "planning": ["why", "forecast", "agenda", "clock-changes", "quieter"],
        "runs": ["run"],
        "serve": ["up", "web", "scheduler", "worker"],
        "shared": ["schedules", "calendars", "pools", "scheduled-jobs"],
        "upkeep": ["status", "retention"],
        "users": ["tokens"],
    }.items()
    for command in commands
}
