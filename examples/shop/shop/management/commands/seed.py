import json
import secrets

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction
from django_celery_beat.models import CrontabSchedule, PeriodicTask
from shop.models import Customer, Product


class Command(BaseCommand):
    help = "Fill an empty shop as it was under django-celery-beat."

    @transaction.atomic
    def handle(self, **options: object) -> None:
        if Product.objects.exists():
            raise CommandError("The shop is filled already.")
        Product.objects.create(name="Teapot", price=24)
        Product.objects.create(name="Kettle", price=39, in_stock=False)
        password = secrets.token_urlsafe(9)
        Customer.objects.create_superuser("manager@example.com", password)
        for email, zone in {"london@example.com": "Europe/London", "tokyo@example.com": "Asia/Tokyo"}.items():
            pk = Customer.objects.create_user(email, password, zone=zone).pk
            # This is the code that `subscribe` in views.py replaces.
            schedule, _ = CrontabSchedule.objects.get_or_create(minute="0", hour="8", timezone=zone)
            PeriodicTask.objects.create(
                name=f"customer-{pk}",
                task="shop.tasks.send_digest",
                crontab=schedule,
                kwargs=json.dumps({"customer": pk}),
            )
        self.stdout.write(f"manager@example.com, london@example.com and tokyo@example.com have the password {password}")
