"""`schedapp estimate` and `map`."""

import typer

from schedapp.cli.client import call
from schedapp.cli.input.arguments import JobFilter, TeamFilter, TriggerName, trigger_path
from schedapp.cli.output import AsJson, Columns, report, show_list, when

app = typer.Typer()


@app.command()
def estimate(trigger: TriggerName, as_json: AsJson = False) -> None:
    """Say when a trigger's next run will be done, and which step decides that."""
    reply = call("GET", f"{trigger_path(trigger)}/estimate")
    lines = [reply["sentence"], reply["detail"]]
    if reply["due_at"]:
        deadline = f", with a deadline of {when(reply['deadline_at'])}" if reply["deadline_at"] else ""
        lines.append(f"That is for the run due {when(reply['due_at'])}{deadline}.")
    report(reply, "\n".join(filter(None, lines)), as_json)


@app.command("map")
def job_map(job: JobFilter = None, team: TeamFilter = None, as_json: AsJson = False) -> None:
    """List which jobs depend on which. With --job, only the chain that it is in."""
    columns: Columns = {
        name.upper().replace("_", " "): name for name in ("job", "depends_on", "through", "trigger", "state")
    }
    show_list(call("GET", "dependencies", job=job, team=team), columns, as_json, "No job depends on another.")
