from argparse import ArgumentParser
from datetime import timedelta

from django.core.management.base import BaseCommand
from django.utils import timezone
from shop.models import Order


class Command(BaseCommand):
    help = "Cancel the orders that have gone unpaid for too long."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=int, default=30)

    def handle(self, days: int, **options: object) -> None:
        count, _ = Order.objects.filter(is_paid=False, placed_at__lt=timezone.now() - timedelta(days)).delete()
        self.stdout.write(f"Cancelled {count} unpaid orders older than {days} days")
