"""The API's routes, which `urls.py` loads when the first is asked for."""

from schedapp.api.refusals import refusals_as_json
from schedapp.api.root import api
from schedapp.web.middleware.stack import as_api_route, wrapped

urlpatterns = wrapped(api.urls[0], lambda view: refusals_as_json(as_api_route(view)))
