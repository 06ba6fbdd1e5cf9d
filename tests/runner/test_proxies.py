"""A worker's proxy variables. The proxy is a web server on loopback, which is asked for whole addresses."""

import base64

import pytest

from schedapp.runner.prepare import variables
from tests.support.job_service import JobService

BASIC = f"Basic {base64.b64encode(b'me:plum@orbit').decode()}"


def forget_proxies():
    variables._proxies.cache_clear()
    variables.proxy_credentials.cache_clear()


@pytest.fixture
def proxy(monkeypatch):
    server = JobService()
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//me:plum%40orbit@"))
    monkeypatch.setenv("HTTPS_PROXY", "me:other-word@127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "localhost")
    forget_proxies()
    yield server
    forget_proxies()
    server.close()


def test_steps_get_the_proxies_with_their_passwords_masked(steps, proxy):
    done = steps.run(shell=f'echo "$http_proxy $HTTPS_PROXY $no_proxy ${{#HTTPS_PROXY}} plum@orbit {BASIC}"; exit 1')
    shown = f"{proxy.url.replace('//', '//***@')} ***@127.0.0.1:1 localhost 25 *** Basic ***"
    assert (done.log, done.reason) == (f"{shown}\n", f"Exited with status 1: {shown}")
    steps.write("asks.py", "import os\ndef run(): return os.environ['HTTPS_PROXY']")
    assert steps.run(python="asks:run").value == "***@127.0.0.1:1"


def test_a_steps_own_proxy_replaces_the_workers_in_either_case(steps, proxy):
    done = steps.run(shell='echo "${http_proxy-unset} [$HTTP_PROXY] $no_proxy"', env_vars={"HTTP_PROXY": ""})
    assert done.value == "unset [] localhost"


def test_a_request_goes_through_the_proxy_and_each_password_only_to_its_owner(steps, proxy, job_service):
    site, direct = job_service.url, job_service.url.replace("127.0.0.1", "localhost")
    proxy.answers = {f"{site}/a": (302, b"", {"Location": "/b"}), f"{site}/b": (302, b"", {"Location": f"{direct}/c"})}
    assert steps.run(http={"url": f"{site}/a", "headers": {"Authorization": "Bearer t"}}).state == "succeeded"

    def seen(server):
        return [(got.path, got.headers["Authorization"], got.headers["Proxy-Authorization"]) for got in server.requests]

    assert seen(proxy) == [(f"{site}/a", "Bearer t", BASIC), (f"{site}/b", "Bearer t", BASIC)]
    assert seen(job_service) == [("/c", None, None)]
