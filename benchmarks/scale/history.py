"""A fleet of all-different schedules, and a history for it that is written straight to the database."""

import random

from schedapp.timetable.zones import zone_names


def fleet(size):
    """The first job fires every second; the rest a few times a day, each by an expression and in a zone of its own."""
    chance, zones = random.Random(size), sorted(zone_names().values())
    jobs = [{"name": "job-0", "python": "os:getpid", "triggers": [{"name": "t", "every": 1}]}]
    for number in range(1, size):
        hours = ",".join(map(str, sorted(chance.sample(range(24), chance.randint(1, 4)))))
        cron = f"{chance.randrange(60)} {hours} * * {chance.choice(['*', '*', '1-5', chance.randrange(7)])}"
        trigger = {"name": "t", "cron": cron, "timezone": chance.choice(zones)}
        jobs.append(
            {
                "name": f"job-{number}",
                "shell": f"echo {number}",
                "labels": {"team": f"t{number % 20}"},
                "triggers": [trigger],
            }
        )
    return {"jobs": jobs}


def write_history(runs):
    """Inside the installation. A tenth of the runs are the first job's; one in fifty failed."""
    from schedapp.engine.checkpoints import Checkpoints
    from schedapp.engine.transactions import writing
    from schedapp.models import sql
    from schedapp.models.fields import SECOND

    triggers = sql.query("SELECT id, job_id, revision_id, labels, anchor FROM schedapp_trigger ORDER BY id")
    chance, each = random.Random(runs), (runs - runs // 10) // (len(triggers) - 1)
    spacing = min(8 * 3600, 390 * 86_400 // each)
    past = [(back * spacing + chance.randrange(spacing), trigger) for back in range(each) for trigger in triggers[1:]]
    past += [(back, triggers[0]) for back in range(runs - len(past))]
    past.sort(key=lambda entry: -entry[0])
    shared = ("id", "revision_id", "state", "queued_at", "started_at", "finished_at")
    run_columns = (*shared, "job_id", "trigger_id", "labels", "kind", "on_schedule", "settings")
    run_columns += ("scheduled_for", "interval_start", "interval_end")
    for start in range(0, runs, 20_000):
        batch, run_rows, attempt_rows = past[start : start + 20_000], [], []
        with writing():
            keys = zip(sql.reserve_ids("schedapp_run", len(batch)), batch, strict=True)
            for key, (age, (trigger, job, revision, labels, anchor)) in keys:
                due, seconds = (
                    (anchor - 600 - age) * SECOND,
                    0.01 if trigger == triggers[0][0] else chance.uniform(1, 300),
                )
                common = (
                    key,
                    revision,
                    "failed" if chance.random() < 0.02 else "succeeded",
                    due,
                    due,
                    due + int(seconds * SECOND),
                )
                run_rows.append((*common, job, trigger, labels, "scheduled", True, "{}", due, due, due))
                attempt_rows.append((*common, "main", 1, "default//0", 0))
            sql.insert("schedapp_run", run_columns, run_rows)
            sql.insert("schedapp_attempt", ("run_id", *shared[1:], "step", "number", "lane", "rank"), attempt_rows)
        Checkpoints().run_if_needed()
    if sql.is_postgres():
        sql.query("ANALYZE")
