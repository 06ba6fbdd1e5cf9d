"""What can be said about an import, besides what its files say."""

from schedapp.spec.base import ListedName, Name, Spec, Text, ZoneName

# What only a job that runs here has a use for.
FOR_RUNNING = ("user", "queue", "broker", "default_queue")


class ImportOptions(Spec):
    external: bool = False  # The jobs go on running where they are.
    timezone: ZoneName | None = None
    system: bool = False  # Each line of a crontab names its user, as in /etc/crontab.
    user: Text | None = None  # Whose crontab or timer it is. Empty is the worker's user.
    own_user: Text | None = None  # Who is importing, and so owns a crontab that says nothing else.
    team: Name | None = None
    paused: bool = False
    queue: ListedName | None = None
    broker: Text | None = None  # Unset, or with a password: jobs take it from a secret.
    backend: Text | None = None  # Where the jobs can follow Celery's results.
    default_queue: Text | None = None
