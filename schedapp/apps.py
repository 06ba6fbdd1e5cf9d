from django.apps import AppConfig


class SchedappConfig(AppConfig):
    name = "schedapp"
    default_auto_field = "django.db.models.BigAutoField"
