"""Each change and its schedule are saved in one transaction, so that neither exists without the other."""

from datetime import timedelta

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

import schedapp
from shop.models import Order, Product
from shop.tasks import send_receipt

DIGEST = "shop.tasks.send_digest"  # The job that the import from beat makes.
client = schedapp.Client()


@login_required
def home(request: HttpRequest) -> HttpResponse:
    orders = request.user.orders.select_related("product").order_by("pk")
    return render(request, "shop/home.html", {"products": Product.objects.filter(in_stock=True), "orders": orders})


@login_required
@require_POST
@transaction.atomic
def buy(request: HttpRequest, pk: int) -> HttpResponse:
    order = request.user.orders.create(product=get_object_or_404(Product, pk=pk, in_stock=True))
    client.run("remind", inputs={"order": order.pk}, at=timedelta(days=1), key=f"order-{order.pk}")
    return redirect("home")


@login_required
@require_POST
@transaction.atomic
def pay(request: HttpRequest, pk: int) -> HttpResponse:
    if Order.objects.filter(pk=pk, customer=request.user, is_paid=False).update(is_paid=True):
        send_receipt.enqueue(order=pk)
    return redirect("home")


@login_required
@require_POST
@transaction.atomic
def subscribe(request: HttpRequest) -> HttpResponse:
    pk, zone = request.user.pk, request.POST.get("zone", "")
    try:
        client.set_trigger(DIGEST, f"customer-{pk}", cron="0 8 * * *", timezone=zone, inputs={"customer": pk})
    except schedapp.InvalidInput as error:
        messages.error(request, str(error))
    else:
        request.user.zone = zone
        request.user.save(update_fields=["zone"])
        messages.success(request, f"Your digest comes at 08:00 in {zone}.")
    return redirect("home")


@login_required
@require_POST
def unsubscribe(request: HttpRequest) -> HttpResponse:
    client.delete_trigger(DIGEST, f"customer-{request.user.pk}")
    messages.success(request, "You get no more digests.")
    return redirect("home")
