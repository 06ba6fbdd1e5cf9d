"""Ninja ignores an unknown query parameter. Here a misspelt `dry_run` would then delete, so it is refused."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import ninja
from django.http import HttpRequest

from schedapp.spec.problems import InvalidInput, did_you_mean


class Router(ninja.Router):
    def add_api_operation(self, path: str, methods: list[str], view_func: Callable[..., Any], **options: Any) -> None:
        super().add_api_operation(path, methods, view_func, **options)
        operation = self.path_operations[path].operations[-1]
        models: list[Any] = operation.models
        known = [
            name for each in models if each.__ninja_param_source__ == "query" for name in each.__ninja_flatten_map__
        ]

        @wraps(view_func)
        def view(request: HttpRequest, **arguments: Any) -> Any:
            if unknown := next((name for name in request.GET if name not in known), None):
                advice = did_you_mean(unknown, known) or "; if it is a key of the body, send it there"
                raise InvalidInput(f"this route has no such query parameter{advice}", unknown[:100])
            return view_func(request, **arguments)

        operation.view_func = view
