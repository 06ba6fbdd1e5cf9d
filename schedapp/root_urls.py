"""The URLconf of a standalone installation."""

from django.urls import include, path

from schedapp.admin.site import site

urlpatterns = [
    path("", include("schedapp.urls")),
    path("admin/", site.urls),  # Django's admin reverses `admin:...`, so it cannot be inside another namespace.
]
