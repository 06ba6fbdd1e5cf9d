"""Shows the engine's refusals beside the fields that they concern."""

from django.utils.text import capfirst

from schedapp.spec.problems import InvalidInput


def by_field(error: InvalidInput) -> dict[str, str]:
    """Problems that name no field are under `form`."""
    return {str(problem.path[0] if problem.path else "form"): capfirst(problem.message) for problem in error.problems}
