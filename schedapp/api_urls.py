"""The API's routes, which `urls.py` loads when the first is asked for."""

from django.urls import path

from schedapp.api.refusals import refusals_as_json, unknown_path
from schedapp.api.root import api
from schedapp.web.middleware.stack import as_api_route, wrapped

_routes = [*api.urls[0], path("<path:rest>", unknown_path)]
urlpatterns = wrapped(_routes, lambda view: refusals_as_json(as_api_route(view)))
