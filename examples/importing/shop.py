"""A Celery app with a beat schedule: schedapp import celery-beat shop.py"""

import os

from celery import Celery
from celery.schedules import crontab

app = Celery("shop", broker=os.environ.get("SHOP_BROKER", "memory://"), backend=os.environ.get("SHOP_BACKEND"))
app.conf.update(timezone="Europe/London", task_routes={"shop.invoice": {"queue": "billing"}})
app.conf.beat_schedule = {
    "Add up": {"task": "shop.add", "schedule": 300, "args": (2, 3), "options": {"expires": 60}},
    "invoice": {
        "task": "shop.invoice",
        "schedule": crontab(0, 9, day_of_week="mon", day_of_month="1-7"),
        "kwargs": {"customer": 7},
    },
}


@app.task(name="shop.add")
def add(a, b):
    return a + b


@app.task(name="shop.invoice")
def invoice(customer):
    raise LookupError(f"there is no customer {customer}")
