"""Three Celery tasks, which the shop's own Celery worker runs, and a Django task, which schedapp runs."""

import logging

from celery import shared_task
from django.core.mail import send_mail
from django.db.models import Sum

from shop.models import Customer, Order, Product

try:
    from django.tasks import task
except ImportError:  # Django 5.2
    from django_tasks import task

log = logging.getLogger(__name__)


@shared_task
def send_digest(customer: int) -> None:
    """Mail one customer what is in stock."""
    names = Product.objects.filter(in_stock=True).values_list("name", flat=True)
    address = Customer.objects.get(pk=customer).email
    send_mail("In stock today", "\n".join(names), None, [address])
    log.info("Sent the digest to %s", address)


@shared_task
def check_stock() -> None:
    """Fail if a product has sold out."""
    log.info("Checking %d products", Product.objects.count())
    if sold_out := Product.objects.filter(in_stock=False).values_list("name", flat=True):
        raise RuntimeError(f"Sold out: {', '.join(sold_out)}")


@shared_task
def add_up_sales() -> str:
    """Add up the paid orders."""
    total = Order.objects.filter(is_paid=True).aggregate(total=Sum("product__price", default=0))["total"]
    log.info("Sales come to %.2f", total)
    return f"{total:.2f}"


@task
def send_receipt(order: int) -> None:
    """Mail the receipt for a paid order."""
    paid = Order.objects.get(pk=order)
    send_mail(f"Receipt for order {order}", f"{paid.product.name}: {paid.product.price}", None, [paid.customer.email])
