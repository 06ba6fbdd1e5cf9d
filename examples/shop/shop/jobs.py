"""A plain function that jobs.yaml names. Django is set up before it is called."""

from django.core.mail import send_mail

from shop.models import Order


def remind(order: int) -> str:
    unpaid = Order.objects.filter(pk=order, is_paid=False).first()
    if unpaid is None:
        return "nothing to pay"
    send_mail(f"Order {order} is not paid yet", unpaid.product.name, None, [unpaid.customer.email])
    return f"reminded {unpaid.customer.email}"
