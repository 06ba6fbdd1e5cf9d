"""Commands and requests, each beside the released version where that has them."""

import http.client
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from urllib.parse import urlsplit

from benchmarks.chaos.release import COMMIT, released_code
from benchmarks.scale.driving import PASSWORD, deploy, timed
from tests.support.installation import Installation, eventually
from tests.support.servers import new_database

ROUNDS, CLIENTS = 3, 16


@contextmanager
def beside_the_release(site):
    """Yield both installations by name. Each is up, and has a job `hello` and an operator's `token`."""
    url, folder = site.env["SCHEDAPP_DATABASE_URL"], site.folder / "release"
    folder.mkdir()
    release = Installation(folder, SCHEDAPP_DATABASE_URL=url and new_database(url))
    with closing(release), released_code(release):
        for each in (site, release):
            each.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or the release would be compiled anew by each command.
            deploy(each, "hello", [{"name": "hello", "shell": "true"}])
            each.cli("users", "create", "operator", "--role", "operator", "--password-stdin", input=PASSWORD)
            each.token = each.cli("tokens", "create", "operator").stdout.strip()
            each.up()
        yield {"now": site, COMMIT: release}


def compare(what, measure, sites, unit):
    rounds = [{name: measure(site) for name, site in sites.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in sites}
    figures = ", ".join(f"{name} {median:,.0f} {unit}" for name, median in medians.items())
    ratio = f", ratio {medians['now'] / medians[COMMIT]:.2f}" if COMMIT in sites else ""
    print(f"{what}: {figures}{ratio}", flush=True)


def commands(site, options):
    def milliseconds(arguments, is_remote, site):
        env = {"SCHEDAPP_URL": site.url, "SCHEDAPP_TOKEN": site.token} if is_remote else {}
        return 1000 * statistics.median(timed(partial(site.cli, *arguments, env=env)) for _ in range(3))

    with beside_the_release(site) as sites:
        for arguments in (["run", "hello", "--wait"], ["runs", "list"]):
            for is_remote in (False, True):
                what = f"{' '.join(arguments)}, {'with SCHEDAPP_URL' if is_remote else 'local, beside up'}"
                compare(what, partial(milliseconds, arguments, is_remote), sites, "ms")
        for each in sites.values():
            each.processes[0].terminate()
            each.processes[0].wait()
        compare("runs list, local, with no server", partial(milliseconds, ["runs", "list"], False), sites, "ms")


def requests(site, options):
    wanted = min(options.size // 20, 1000)  # A job refuses events once it has that many unfinished runs.
    total, numbers = max(wanted // CLIENTS, 1) * CLIENTS, count()

    def start():
        return "POST", "/api/v1/jobs/hello/runs", b"{}"

    def listing():
        return "GET", "/api/v1/runs?limit=20", None

    with beside_the_release(site) as sites:
        compare("starting runs, one client", partial(rate, start, total, 1), sites, "a second")
        compare(f"starting runs, {CLIENTS} clients", partial(rate, start, total, CLIENTS), sites, "a second")
        compare(f"listing 20 runs, {CLIENTS} clients", partial(rate, listing, total, CLIENTS), sites, "a second")

        hook = {"shell": "true", "triggers": [{"name": "called", "webhook": {"per_minute": 100_000}}]}
        deploy(site, "called", [{"name": "pinged", "external": True}, {"name": "hooked", **hook}])
        ping_path, hook_path = (urlsplit(site.cli("url", job).stdout.strip()).path for job in ("pinged", "hooked"))

        def ping():  # Each has its own `rid`, or it would be taken for a repeat and store nothing.
            return "GET", f"{ping_path}?rid={next(numbers)}", None

        def webhook():
            return "POST", hook_path, b'{"page": "prices"}'

        for what, request in (("pings", ping), ("webhooks", webhook)):
            before = _runs(site)
            compare(f"{what}, {CLIENTS} clients", partial(rate, request, total, CLIENTS), {"now": site}, "a second")
            assert _runs(site) - before == ROUNDS * total, "each must have been stored as a run"


def rate(request, total, clients, site):
    """Return the requests a second. The runs that they start are run meanwhile, and end before the next measure."""
    headers = {"Authorization": f"Bearer {site.token}", "Content-Type": "application/json"}

    def send(_):
        with closing(http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=120)) as connection:
            for _ in range(total // clients):
                connection.request(*request(), headers)
                reply = connection.getresponse()
                content = reply.read()
                assert reply.status < 300, (reply.status, content)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, range(clients)))
    took = time.perf_counter() - began
    eventually(lambda: not _runs(site, "finished_at IS NULL"), 300)
    return total / took


def _runs(site, condition="true"):
    return site.query(f"SELECT count(*) FROM schedapp_run WHERE {condition}")[0][0]
