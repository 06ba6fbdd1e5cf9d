"""Each module has a Typer `app`, whose commands and groups join the `schedapp` command."""

# As `--help` lists them.
BY_PURPOSE = {
    "Start schedapp": ["up", "web", "scheduler", "worker", "gateway"],
    "Work with files": ["init", "deploy", "import", "check", "export", "schema", "exec"],
    "Manage definitions": ["jobs", "triggers", "url", "schedules", "calendars", "pools", "scheduled-jobs"],
    "Run and look back": ["run", "runs", "backfill", "backfills", "problems", "why"],
    "Look ahead": ["preview", "agenda", "days", "forecast", "estimate", "map", "clock-changes", "quieter", "feeds"],
    "Hold fires back": ["skip", "skipped", "maintenance", "interruptions"],
    "Share with a team": ["users", "teams", "tokens", "secrets", "alerts", "audit"],
    "Look after the installation": ["status", "workers", "retention", "backup", "restore", "copy-from-sqlite"],
}

# Lets a command start without importing the others. A command that is not listed is in the module of its own name.
MODULE_OF = {
    command: module
    for module, commands in {
        "backfills": ["backfill"],
        "chains": ["estimate", "map"],
        "database": ["backup", "restore", "copy-from-sqlite"],
        "files": ["deploy", "export", "schema", "init", "exec"],
        "importing": ["import"],
        "maintenance": ["skip", "skipped"],
        "planning": ["why", "forecast", "agenda", "days", "interruptions", "clock-changes", "quieter"],
        "runs": ["run"],
        "serve": ["up", "web", "scheduler", "worker", "gateway"],
        "resources": ["schedules", "calendars", "pools", "scheduled-jobs"],
        "status": ["problems", "retention"],
        "users": ["tokens"],
    }.items()
    for command in commands
}
