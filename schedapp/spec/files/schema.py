"""The JSON Schema that editors check and complete definition files with."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from schedapp.spec.definitions import Definitions
from schedapp.spec.files.loc import SCHEDULE_KEYS, SCHEDULED_JOB_KEYS, LocSchedule, ScheduledJob


class _ForFiles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """Add the looser spellings that the shared value types accept."""
        exact = super().function_before_schema(schema)
        name = getattr(schema["function"]["function"], "__name__", "")
        if name == "_as_text":
            return exact | {"type": ["string", "number", "boolean"]}
        if name == "_as_list":
            return {"anyOf": [exact, exact.get("items", {})]}
        return exact


def file_schema() -> dict[str, Any]:
    models = [(model, "validation") for model in (Definitions, LocSchedule, ScheduledJob)]
    _, schema = models_json_schema(models, title="schedapp definitions", schema_generator=_ForFiles)  # type: ignore[arg-type]
    schema["$defs"]["Definitions"]["patternProperties"] = {r"^(x-|\$schema$)": {}}

    def having(keys: frozenset[str], model: str, otherwise: dict[str, Any]) -> dict[str, Any]:
        any_key = {"anyOf": [{"required": [key]} for key in sorted(keys)]}
        return {"if": any_key, "then": {"$ref": f"#/$defs/{model}"}, "else": otherwise}

    formats = having(SCHEDULE_KEYS, "LocSchedule", {"$ref": "#/$defs/Definitions"})
    return {"$schema": _ForFiles.schema_dialect, **having(SCHEDULED_JOB_KEYS, "ScheduledJob", formats), **schema}
