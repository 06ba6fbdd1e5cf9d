"""The API under /api/v1/."""

from django.contrib.auth.decorators import login_required
from ninja import NinjaAPI

from schedapp.api import routes
from schedapp.api.access import Needs
from schedapp.api.errors import handle_errors
from schedapp.discovery import modules_in
from schedapp.engine.access import Role

# A route that forgets to name its role is for administrators only.
api = NinjaAPI(
    title="schedapp", version="1", urls_namespace="api", auth=Needs(Role.ADMIN), docs_decorator=login_required
)
handle_errors(api)
for module in modules_in(routes):
    api.add_router("", module.router)
