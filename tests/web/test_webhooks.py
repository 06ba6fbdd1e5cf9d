"""Triggers that a request to a secret address starts."""

import json
import logging
from urllib.parse import urlencode, urlsplit

import pytest
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.test import Client
from django.views.debug import ExceptionReporter

import schedapp
from schedapp.engine.access import Actor, Role
from schedapp.engine.definitions import edit
from schedapp.engine.operations.clear import clear_run
from schedapp.engine.scheduling.pause import pause_triggers
from schedapp.engine.secrets import rotation
from schedapp.engine.secrets.store import delete_secret, set_secret
from schedapp.engine.webhooks.addresses import address_for
from schedapp.models import Event, Webhook
from schedapp.models.clock import current_time
from schedapp.spec.problems import InvalidInput, NeedsConfirmation
from tests.support.installation import eventually
from tests.support.servers import free_port
from tests.support.world import ADMIN

JSON, FORM = "application/json", "application/x-www-form-urlencoded"


@pytest.fixture
def hook(world, monkeypatch):
    """`send = hook(...)` deploys a webhook, and `send(body)` calls it at the world's time."""
    world.set(current_time())
    monkeypatch.setattr("schedapp.web.views.webhooks.current_time", lambda: world.now)

    def make(job=None, webhook=True, **keys):
        def send(body="{}", kind=JSON, **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            return Client(enforce_csrf_checks=True).generic("POST", send.path, body, kind, headers=headers)

        send.path = urlsplit(address_for(world.schedule(job, webhook=webhook, **keys), ADMIN, world.now)).path
        return send

    return make


def test_each_kind_of_body_arrives_as_the_input_event(world, hook):
    send = hook(inputs={"region": "eu"})
    part = '--b\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n{}\r\n'
    parts = part.format("a", "", "é") + part.format("f", '; filename="f.txt"', "x,y") + "--b--\r\n"
    for body, kind, expected in [
        ('{"a": [1, "é\\u0000"]}', JSON, {"a": [1, "é\0"]}),
        ('\ufeff"cut \\ud83d"', "application/cloudevents+json; charset=UTF-8", "cut ?"),
        (' {"a": "b=c"}', FORM, {"a": "b=c"}),
        ("a=1&b=%C3%A9+x&a=2&c=", FORM, {"a": ["1", "2"], "b": "é x", "c": ""}),
        ("just words", FORM, "just words"),
        (parts, "multipart/form-data; boundary=b", {"a": "é", "f": "x,y"}),
        ("<a>$(id)</a>\r\n", "application/xml", "<a>$(id)</a>\r\n"),
        (b"caf\xe9", "text/plain; charset=latin-1", "café"),
        ("", JSON, ""),
        ("\n" * 1_000_000, "text/plain", "\n" * 1_000_000),
    ]:
        reply, run = send(body, kind), world.runs()[-1]
        assert (reply.status_code, reply.json()) == (202, {"run": run.pk, "repeat": False, "skipped": None})
        assert run.settings["inputs"] == {"region": "eu", "event": expected}
    assert len(world.work()) == 10
    assert run.created_by == "a webhook"


def test_bad_requests_are_refused_with_their_cause_and_make_no_run(world, hook, client, pages):
    send = hook()
    for body, kind, status, words in [
        ("{'a': 1}", JSON, 400, "not valid JSON"),
        ("[NaN]", JSON, 400, "not valid JSON"),
        ("[" * 101 + "]" * 101, JSON, 400, "100 levels"),
        ("[" * 100_000, JSON, 400, "not valid JSON"),
        (b"\xff\xfe\x00", "image/png", 400, "UTF-8"),
        ("a=%E9", FORM, 400, "UTF-8"),
        ("a", "text/plain; charset=nonesuch", 400, "charset"),
        ("a", "multipart/form-data", 400, "form"),
        ("a" * 1_000_001, "text/plain", 413, "1 MB"),
    ]:
        reply = send(body, kind)
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.json()
    assert send("", Transfer_Encoding="chunked").status_code == 411
    assert send(Content_Encoding="gzip").status_code == 415
    assert (client.get(send.path).status_code, client.post(send.path[:-1]).status_code) == (405, 404)
    assert world.runs() == []
    assert "not valid JSON" in pages("viewer").get(f"/triggers/{world.trigger().pk}/").text


def test_a_repeat_makes_no_second_run_even_in_a_flood(world, hook):
    send = hook(webhook={"per_minute": 3})
    keys = [{"Idempotency_Key": "a" * 5000}, {"X_GitHub_Delivery": "b"}, {"Webhook_Id": "c"}]
    first = [send(**key).json()["run"] for key in keys]
    flood = send()
    assert (flood.status_code, flood["Retry-After"], "3 events a minute" in flood.text) == (429, "60", True)
    assert [(reply.status_code, reply.json()["run"]) for reply in (send(**key) for key in keys)] == [
        (200, run) for run in first
    ]
    world.set("+60s")
    assert (send().status_code, len(world.runs())) == (202, 4)


def test_a_repeat_of_a_run_that_timed_out_is_not_called_skipped(world, hook):
    send = hook({"run_timeout": "1m"})
    run = send(Idempotency_Key="a").json()["run"]
    world.tick("+1m")
    assert send(Idempotency_Key="a").json() == {"run": run, "repeat": True, "skipped": None}


def test_a_job_fans_out_over_the_body(world, hook):
    assert hook({"for_each": {"input": "event"}})('["a", "b"]').status_code == 202
    assert [attempt.item_value for attempt in world.work()] == ['"a"', '"b"']


def test_a_long_queue_refuses_more_until_it_moves(world, hook, monkeypatch):
    monkeypatch.setattr("schedapp.engine.scheduling.events.MOST_UNFINISHED", 2)
    send = hook()
    assert [send().status_code for _ in range(3)] == [202, 202, 429]
    world.work()
    assert send().status_code == 202


def test_githubs_signature(world, hook):
    """The secret, body and signature are the example in GitHub's manual."""
    send = hook(webhook={"signature": "github", "secret": "key"})
    signed = {"X_Hub_Signature_256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert send("Hello, World!", "text/plain", **signed).status_code == 503
    set_secret("key", "It's a Secret to Everybody", ADMIN, world.now)
    for body, headers in [("Hello, World?", signed), ("Hello, World!", {}), ("", {"X_Hub_Signature_256": "é"})]:
        assert send(body, "text/plain", **headers).status_code == 401
    assert send("Hello, World!", "text/plain", X_GitHub_Event="ping", **signed).status_code == 200
    assert send("Hello, World!", "text/plain", X_GitHub_Event="push", **signed).status_code == 202
    assert [run.created_by for run in world.runs()] == ["a GitHub push webhook"]
    with pytest.raises(NeedsConfirmation):
        delete_secret("key", ADMIN, world.now)
    hook()(urlencode({"payload": '{"ref": "main"}'}), FORM, X_GitHub_Event="push")
    assert world.runs()[-1].settings["inputs"] == {"event": {"ref": "main"}}


def test_the_signature_of_standard_webhooks(world, hook):
    """The `standardwebhooks` library gives this signature."""
    world.set("2021-02-25 15:02:10")
    send, body = hook(webhook={"signature": "standard", "secret": "key"}), '{"test": 2432232314}'
    signed = {
        "Webhook_Id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "Webhook_Timestamp": "1614265330",
        "Webhook_Signature": "v1,older v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    set_secret("key", "whsec_!", ADMIN, world.now)
    assert "base64" in send(body, **signed).text
    set_secret("key", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", ADMIN, world.now)
    for header in signed:
        for wrong in ("", "1614265331"):
            assert send(body, **signed | {header: wrong}).status_code == 401
    assert [send(text, **signed).status_code for text in (body + " ", body, body)] == [401, 202, 200]
    world.set("+301s")
    assert "5 minutes" in send(body, **signed).text


def test_parameters_and_pauses(world, hook):
    send = hook({"parameters": [{"name": "event", "type": "dict", "required": True}]})
    assert [send(body).status_code for body in ("{}", "[]")] == [202, 422]
    send = hook({"parameters": [{"name": "region", "default": "eu"}]})
    pause_triggers([world.trigger()], ADMIN, world.now)
    assert send("[1]").json()["skipped"] == "paused"
    clear_run(world.runs()[-1], ADMIN, world.now)
    world.work()
    assert (world.runs()[-1].state, world.runs()[-1].settings["inputs"]) == (
        "succeeded",
        {"region": "eu", "event": [1]},
    )


def test_only_editors_see_the_address_and_a_body_stays_text(world, hook, pages, api, terminal):
    send = hook()
    secret, run = send.path.split("/")[-1], send('<i id="x">', "text/html").json()["run"]
    page, route = f"/triggers/{world.trigger().pk}/", "/api/v1/jobs/job/triggers/t"
    assert secret in pages("editor").get(page).text
    assert secret in api("editor").post(f"{route}/url").json()["url"]
    assert api("operator").post(f"{route}/url").status_code == 403
    with pytest.raises(PermissionDenied):
        address_for(world.trigger(), Actor("sam", Role.OPERATOR, "cli"), world.now)
    shown = [pages("operator").get(page).text, api().get(route).text, terminal("export").out]
    assert secret not in str([shown, list(Event.objects.values()), list(Webhook.objects.values())])
    assert "webhook: true" in shown[2]
    text = pages("viewer").get(f"/runs/{run}/").text
    assert ('<i id="x">' in text, "&lt;i id=" in text) == (False, True)


def test_no_log_or_error_report_holds_the_address(hook, caplog, monkeypatch, client):
    send = hook()
    caplog.set_level(logging.INFO)
    logging.getLogger("django.request").setLevel(logging.INFO)
    try:
        client.post(send.path + "/")
        send("{")
        for error, status in [(OperationalError("database is locked"), 503), (KeyError(), 500)]:
            monkeypatch.setattr("schedapp.engine.webhooks.deliveries.fire_event", lambda *_, e=error, **__: throw(e))
            reply = send()
            assert reply.status_code == status
    finally:
        logging.getLogger("django.request").setLevel(logging.ERROR)
    report = ExceptionReporter(reply.wsgi_request, None, None, None, is_email=True).get_traceback_html()
    assert caplog.text.count("/hooks/(hidden)") == 4
    assert send.path[-20:] not in caplog.text + report


def throw(error):
    raise error


def test_what_ends_an_address_and_what_does_not(world, hook, terminal):
    send = hook()
    edit.save_trigger(
        world.job(), {"name": "u", "webhook": {"per_minute": 9}}, ADMIN, world.now, trigger=world.trigger()
    )
    assert terminal("url", "job/u").out.strip().endswith(send.path)
    new = terminal("url", "job/u", "--rotate").out.strip()
    assert send().status_code == 404
    send.path = urlsplit(new).path
    assert send().status_code == 202
    terminal("triggers", "update", "job/u", "--cron", "@daily")
    assert "not a webhook" in terminal("url", "job/u", status=2).err
    terminal("triggers", "update", "job/u", "--webhook")
    assert send().status_code == 404
    send = hook()
    edit.delete(world.trigger(), ADMIN, world.now)
    world.schedule(webhook=True)
    assert send().status_code == 404


def test_the_address_outlasts_a_new_secret_key(world, hook, settings):
    send, old, new = hook(), settings.SECRET_KEY, "k" * 50
    rotation._change_key(old, new, ADMIN, world.now)
    settings.SECRET_KEY = new
    assert address_for(world.trigger(), ADMIN, world.now).endswith(send.path)


def test_the_editor_the_sdk_and_slips(world, form):
    url = f"/triggers/{world.schedule(cron='@daily').pk}/edit/"
    form(url).fill({"kind": "webhook"}).save()
    assert world.trigger().written() == {"name": "t", **schedapp.Webhook().written()} == {"name": "t", "webhook": True}
    editor = form(url).fill({"webhook_signature": "github"})
    assert "name the stored secret" in editor.press().errors["webhook_secret"]
    editor.fill({"webhook_secret": "key", "webhook_per_minute": "9"}).save()
    assert world.trigger().definition == {
        "name": "t",
        **schedapp.Webhook("github", schedapp.Secret("key"), 9).written(),
    }
    form(url).fill({"webhook_signature": "", "webhook_secret": "", "webhook_per_minute": ""}).save()
    assert world.trigger().definition == {"name": "t", "webhook": True}
    for slip, words in [
        ("https://example.com", "schedapp makes the address"),
        ({"secret": "key"}, "github or standard"),
        ({"signature": "standard", "secret": "whsec_abc"}, "not its value"),
        ({"signatur": "github"}, "did you mean"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            world.schedule(webhook=slip)


@pytest.mark.once
def test_a_whole_megabyte_reaches_real_steps_under_a_path_prefix(installation):
    import httpx

    installation.write("steps.py", "def takes(event): return len(event['a'])\ndef ignores(): return 'fine'")
    installation.deploy("""
        jobs:
          - {name: shell, shell: 'echo ${#SCHEDAPP_INPUT_EVENT}', triggers: [{name: t, webhook: true}]}
          - {name: takes, python: "steps:takes", triggers: [{name: t, webhook: true}]}
          - {name: ignores, python: "steps:ignores", triggers: [{name: t, webhook: true}]}
    """)
    port = free_port()
    installation.env["SCHEDAPP_PUBLIC_URL"] = f"http://127.0.0.1:{port}/ops"
    installation.up("--port", port)
    body = json.dumps({"a": "x" * 999_991})
    printed = installation.python("""
        from schedapp.engine.access import SYSTEM
        from schedapp.engine.webhooks.addresses import address_for
        from schedapp.models import Trigger
        from schedapp.models.clock import current_time
        print(*[address_for(trigger, SYSTEM, current_time()) for trigger in Trigger.objects.all()])
    """)
    for url in printed.split():
        assert "/ops/hooks/" in url
        reply = httpx.post(url, content=body, headers={"Content-Type": JSON}, trust_env=False, timeout=60)
        assert reply.status_code == 202
    ended = "SELECT output FROM schedapp_attempt WHERE finished_at IS NOT NULL"
    eventually(lambda: len(installation.query(ended)) == 3)
    assert {json.loads(output) for (output,) in installation.query(ended)} == {"1000000", 999_991, "fine"}
