"""One module for each kind of thing. Each has a `router`."""

# The words in each module's paths, besides its own name. By these, a command loads only the module that it needs.
PATH_WORDS = {
    "alerts": ["channels"],
    "chains": ["estimate", "dependencies"],
    "corrections": ["retry", "cancel", "give-up", "clear", "downstream", "mark", "approve", "reject", "waive"],
    "deploy": ["export", "schema"],
    "importing": ["import"],
    "logs": ["log"],
    "maintenance": ["skipped-fires"],
    "pause": ["resume"],
    "planning": ["why", "forecast", "agenda", "days", "interruptions", "clock-changes", "quieter-minute"],
    "resources": ["schedules", "calendars", "pools"],
    "scheduled_jobs": ["scheduled-jobs"],
    "status": ["metrics", "retention"],
    "users": ["me", "tokens"],
}
