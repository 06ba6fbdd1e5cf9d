from django.urls import path

from schedapp.admin import site
from schedapp.api.root import api
from schedapp.discovery import modules_in
from schedapp.web import views

urlpatterns = [
    *(pattern for page in modules_in(views) for pattern in page.urlpatterns),
    path("api/v1/", api.urls),
    path("admin/", site.urls),
]
