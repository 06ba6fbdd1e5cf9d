"""Uses an installation as its administrator would, with a stopwatch."""

import json
import math
import statistics
import time

import httpx

PASSWORD = "only for the benchmark"
ROUNDS = 3


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def show_times(what, times):
    p95 = sorted(times)[math.ceil(len(times) * 0.95) - 1]
    first, median, p95 = (seconds * 1000 for seconds in (times[0], statistics.median(times), p95))
    print(f"{what}: first {first:.0f} ms, median {median:.0f} ms, p95 {p95:.0f} ms", flush=True)


def deploy(site, name, jobs, **more):
    site.cli("deploy", "-f", site.write(f"{name}.json", json.dumps({"jobs": jobs, **more})), "--yes")


def signed_in(site, user="admin", role="admin"):
    """A client for the pages and the API. Any answer but a success raises, even a redirect to the sign-in page."""
    site.cli("users", "create", user, "--role", role, "--password-stdin", input=PASSWORD)
    headers = {"Authorization": f"Bearer {site.cli('tokens', 'create', user).stdout.strip()}"}
    client = httpx.Client(base_url=site.url, headers=headers, trust_env=False, timeout=120)
    token = client.get("/login/").cookies["csrftoken"]
    client.post("/login/", data={"username": user, "password": PASSWORD, "csrfmiddlewaretoken": token})
    client.get("/account/")  # The first page after signing in replaces the CSRF cookie.
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    client.event_hooks["response"] = [httpx.Response.raise_for_status]
    return client
