"""How much a file can hold. Each limit is checked before the work that it guards against."""

from schedapp.spec.problems import InvalidInput

EXPORT_MARK = "x-schedapp-export"  # An export's first key. It lifts the limits on size, so that every export deploys.
MAX_FILE_BYTES = 20_000_000
DEFINITION_KEYS = ("jobs", "schedules", "calendars", "pools")
MAX_OF_A_KIND = 50_000
MAX_ALIASED_VALUES = 1_000_000  # An empty list takes three characters to write, and far more to process.

TOO_LARGE = "a file can be at most 20 MB, with aliases counted as expanded; split it"
TOO_MANY_ALIASED = f"aliases can repeat at most {MAX_ALIASED_VALUES:,} values in all; use defaults, or split the file"


def too_many(key: str) -> str:
    return f"a file can hold at most {MAX_OF_A_KIND:,} {key}; split it"


def check_counts(data: object) -> None:
    if isinstance(data, dict) and EXPORT_MARK not in data:
        for key in DEFINITION_KEYS:
            if isinstance(data.get(key), list | dict) and len(data[key]) > MAX_OF_A_KIND:
                raise InvalidInput(too_many(key), key)
