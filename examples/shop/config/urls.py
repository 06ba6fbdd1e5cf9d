from django.contrib import admin
from django.urls import include, path

urlpatterns = [path("admin/", admin.site.urls)]

# The shop. Everything above is as in a new project.
urlpatterns += [path("", include("shop.urls"))]

# schedapp.
urlpatterns += [path("schedules/", include("schedapp.urls"))]
