"""How much a file can hold. Each limit is checked before the work that it guards against."""

from schedapp.spec.problems import InvalidInput

EXPORT_MARK = "x-schedapp-export"  # An export's first key. It lifts the limits on size, so that every export deploys.
MAX_FILE_BYTES = 20_000_000
MAX_JOBS = 50_000
MAX_ALIASED_VALUES = 1_000_000  # An empty list takes three characters to write, and far more to process.

TOO_LARGE = "a file can be at most 20 MB, with aliases counted as expanded; split it"
TOO_MANY_JOBS = f"a file can hold at most {MAX_JOBS:,} jobs; split it"
TOO_MANY_ALIASED = f"aliases can repeat at most {MAX_ALIASED_VALUES:,} values in all; use defaults, or split the file"


def check_job_count(data: object) -> None:
    jobs = data.get("jobs") if isinstance(data, dict) and EXPORT_MARK not in data else None
    if isinstance(jobs, list | dict) and len(jobs) > MAX_JOBS:
        raise InvalidInput(TOO_MANY_JOBS, "jobs")
