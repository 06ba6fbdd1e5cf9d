"""The outbox, against real HTTP and SMTP servers."""

import json
from datetime import timedelta
from threading import Timer
from urllib.parse import unquote_plus

import pytest

from schedapp.alerts import apprise_services, deliver
from schedapp.alerts.channels import delete_channel, send_test, set_channel
from schedapp.alerts.deliver import channels_with_work, deliver_next
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.definitions.text_import import import_text
from schedapp.importers.options import ImportOptions
from schedapp.models import Alert, Channel, Event
from schedapp.spec.alerts import ChannelSpec
from tests.support.dashboard import Printer
from tests.support.servers import free_port

pytestmark = pytest.mark.filterwarnings("ignore:.*imghdr")


def open_channel(world, url, name="ops"):
    return set_channel(ChannelSpec.parse({"name": name, "url": url, "default": True}), SYSTEM, world.now)


def fail(world, reason="It broke.", **job):
    world.schedule(job, cron="0 * * * *")
    world.tick("+1h")
    world.finish(world.claim(), "failed", reason)
    detect(world.now)


def send_all(world, when="+0s"):
    for name in channels_with_work(world.set(when).now):
        while deliver_next(name, world.now):
            pass


def test_a_receiver_that_was_down_gets_everything_once_and_in_order(world, webhook):
    open_channel(world, webhook.url)
    webhook.status = 503
    fail(world)
    for _ in range(60):
        send_all(world, "+1s")
    assert len(webhook.headers) == 4  # After 0, 5, 15 and 35 seconds.
    world.work("+59m")
    detect(world.now)
    send_all(world)
    webhook.status = 200
    send_all(world, "+10s")
    assert webhook.titles() == []
    send_all(world, "+10m")
    send_all(world, "+10m")
    assert webhook.titles() == ["job/t failed", "job/t recovered"]
    assert list(Alert.objects.values_list("state", "error").distinct()) == [("sent", "")]


def test_an_alert_whose_sender_died_is_sent_once_its_lease_is_over(world, webhook, monkeypatch):
    open_channel(world, webhook.url)
    fail(world)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(deliver, "send", lambda *_: 1 / 0)
        send_all(world)
    send_all(world, "+20s")
    assert webhook.titles() == []
    send_all(world, "+21s")
    assert webhook.titles() == ["job/t failed"]


def test_it_gives_up_only_after_days_and_many_tries(world, webhook):
    open_channel(world, webhook.url)
    webhook.status = 500
    fail(world)
    for _ in range(9):
        send_all(world, "+1d")
    assert Alert.objects.get().state == "pending"
    send_all(world, "+1d")
    assert Alert.objects.get().state == "failed"
    detect(world.now + timedelta(days=21))
    assert not Alert.objects.exists()


def test_mending_the_address_sends_what_waited_and_deleting_gives_it_up(world, webhook, mailbox):
    open_channel(world, webhook.url)
    doomed = open_channel(world, webhook.url, "doomed")
    webhook.status = 404
    fail(world)
    for _ in range(5):
        send_all(world, "+10m")
    open_channel(world, mailbox.url)
    delete_channel(doomed, SYSTEM, world.now)
    send_all(world, "+5s")
    assert dict(Alert.objects.values_list("channel", "state")) == {"ops": "sent", "doomed": "failed"}


def test_email_goes_to_the_jobs_addresses_and_its_text_stays_text(world, mailbox):
    open_channel(world, mailbox.url + "&cc=copy@example.com")
    fail(world, "<b>é</b> & more", alerts={"channels": "ops", "to": "owner@example.com"})
    send_all(world)
    [message] = mailbox.messages
    assert (mailbox.recipients, message["Subject"]) == (["owner@example.com"], "job/t failed")
    assert message.get_content_type() == "text/plain"
    assert message.get_content().startswith("<b>é</b> & more")


def test_a_log_line_cannot_ping_a_chat_room(webhook):
    apprise_services.send(f"mmost://{webhook.address}/token", [], "failed", "title", "<!channel> @all", {})
    [text] = [message["text"] for message in webhook.received]
    assert "<!channel>" not in text
    assert "@all" not in text
    assert "channel" in text


def test_a_failed_test_says_why_and_the_address_is_stored_nowhere_in_the_clear(world, webhook):
    channel = open_channel(world, webhook.url.replace("//", "//user:private-password@"))
    webhook.status = 401
    assert "401" in send_test(channel, SYSTEM, world.now).error
    assert "private" not in str([list(model.objects.values()) for model in (Alert, Channel, Event)])


def test_a_receiver_that_never_answers_is_a_failure(world, webhook):
    webhook.answering.clear()
    alert = send_test(open_channel(world, webhook.url + "?rto=0.2"), SYSTEM, world.now)
    assert (alert.state, alert.error) == ("failed", "The server did not answer in time.")


@pytest.mark.parametrize("url", ["private", "https://example.com/private", "slack://private", "json://[private", ""])
def test_an_unusable_address_is_refused_without_being_repeated(api, url):
    reply = api().put("/api/v1/channels/ops", {"url": url}, "application/json")
    assert (reply.status_code, reply.json()["problems"][0]["path"]) == (422, ["url"])
    assert "private" not in reply.text


def test_a_change_keeps_what_it_does_not_mention(api, webhook):
    admin = api()
    admin.put("/api/v1/channels/ops", {"url": webhook.url, "labels": ["team=data"]}, "application/json")
    changed = admin.put("/api/v1/channels/ops", {"default": True, "on": ["failed"]}, "application/json").json()
    kept = {
        "name": "ops",
        "service": "JSON",
        "labels": ["team=data"],
        "team": None,
        "digest": "",
        "digest_due_at": None,
    }
    assert changed == kept | {"default": True, "on": ["failed"]}
    assert admin.post("/api/v1/channels/ops/test").json()["state"] == "sent"


def import_and_run(world, line, *outcome):
    crontab = f"MAILTO=owner@example.com\n0 * * * * {line}"
    import_text(crontab, ImportOptions.parse({"timezone": "UTC"}), SYSTEM, world.now, dry_run=False)
    world.tick("+1h")
    [attempt] = world.claim()
    Printer(world, attempt)("3 files removed\n")
    world.finish(attempt, *outcome)
    detect(world.now)
    send_all(world)


@pytest.mark.parametrize("name", ["mail", "ops"])
def test_a_crontabs_mailto_gets_the_output_through_its_own_or_the_default_channel(world, mailbox, name):
    open_channel(world, mailbox.url, name)
    import_and_run(world, "tidy")
    assert mailbox.recipients == ["owner@example.com"]
    assert "3 files removed" in mailbox.messages[0].get_body().get_content()


def test_a_failure_reaches_the_default_channel_when_nothing_can_send_its_mail(world, webhook):
    open_channel(world, webhook.url)
    import_and_run(world, "-n tidy", "failed", "It broke.")
    assert webhook.titles() == ["tidy/cron failed"]


def recover(world):
    world.work("+1h")
    detect(world.now)


@pytest.mark.once
def test_a_receiver_that_takes_five_seconds_gets_the_alert_once(world, webhook):
    open_channel(world, webhook.url)
    fail(world)
    webhook.answering.clear()
    Timer(5, webhook.answering.set).start()
    send_all(world)
    send_all(world, "+10m")
    assert (len(webhook.headers), Alert.objects.get().state) == (1, "sent")


@pytest.mark.parametrize("key", ["to", "cc"])
def test_a_refused_address_is_not_tried_again_and_holds_nothing_back(world, secure_mailbox, pages, api, key):
    others = "gone@example.com,lead@example.com"
    open_channel(world, secure_mailbox.url + (f",{others}" if key == "to" else f"&cc={others}"))
    secure_mailbox.refusals["gone@example.com"] = "550 No such user"
    fail(world)
    recover(world)
    send_all(world)
    assert [message["Subject"] for message in secure_mailbox.messages] == ["job/t failed"] * 2 + ["job/t recovered"] * 2
    send_all(world, "+10m")
    assert sorted(secure_mailbox.asked_for) == sorted(["ops@example.com", *others.split(",")] * 2)
    error = "gone@example.com: The mail server answered 550 No such user"
    assert list(Alert.objects.values_list("state", "error")) == [("failed", error)] * 2
    assert "Partly delivered" in pages("viewer").get("/alerts/").text
    assert api("viewer").get("/api/v1/alerts").json()["items"][0]["error"] == "It did not reach every recipient."


def test_only_the_address_that_was_put_off_is_tried_again(world, mailbox):
    open_channel(world, mailbox.url)
    mailbox.refusals |= {"gone@example.com": "550 No such user", "busy@example.com": "451 Later"}
    fail(world, alerts={"channels": "ops", "to": ["gone@example.com", "busy@example.com", "lead@example.com"]})
    send_all(world)
    assert "busy@example.com: The mail server answered 451 Later" in Alert.objects.get(state="pending").error
    mailbox.refusals.clear()
    send_all(world, "+10m")
    assert mailbox.recipients == ["lead@example.com", "busy@example.com"]
    assert Alert.objects.get(state="failed").error == "gone@example.com: The mail server answered 550 No such user"


def test_recipients_that_a_slow_server_leaves_no_time_for_get_it_on_the_next_try(world, mailbox, monkeypatch):
    monkeypatch.setattr(apprise_services, "REPLY_SECONDS", apprise_services.TIMEOUT_SECONDS)
    open_channel(world, mailbox.url + ",lead@example.com")
    fail(world)
    send_all(world)
    assert (len(mailbox.recipients), Alert.objects.get().state) == (1, "pending")
    send_all(world, "+10m")
    assert (sorted(mailbox.recipients), Alert.objects.get().state) == (["lead@example.com", "ops@example.com"], "sent")


def test_a_chat_room_that_got_it_is_spared_the_retry_for_another(world, hosted_service):
    open_channel(world, "mmost://127.0.0.1/token?channel=one,two")
    hosted_service.status = lambda request: 503 if len(hosted_service) == 2 else 200
    fail(world)
    send_all(world)
    send_all(world, "+10m")
    assert [json.loads(request.body)["channel"] for request in hosted_service] == ["one", "two", "two"]
    assert Alert.objects.get().state == "sent"


def test_a_message_that_is_itself_refused_is_not_tried_again(world, webhook, mailbox):
    open_channel(world, webhook.url, "hook")
    open_channel(world, mailbox.url, "mail")
    webhook.status, mailbox.refusals["DATA"] = 413, "552 Too large"
    fail(world)
    send_all(world)
    assert list(Alert.objects.values_list("state", "sent_at")) == [("failed", None)] * 2


def test_a_mail_server_that_cannot_be_used_is_named_with_the_cause(world, secure_mailbox, mailbox, monkeypatch):
    def error_with(old, new):
        return send_test(open_channel(world, secure_mailbox.url.replace(str(old), str(new))), SYSTEM, world.now).error

    assert error_with("", "") == ""
    assert "535 5.7.8 Authentication credentials invalid" in error_with("word", "wrong")
    assert "530 5.7.0 Authentication required" in error_with(":p%40ss%2Fword", "")
    assert "STARTTLS extension not supported" in error_with(secure_mailbox.port, mailbox.port)
    assert "Connection refused" in error_with(secure_mailbox.port, free_port())
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate verify failed" in error_with("", "")
    assert secure_mailbox.recipients == ["ops@example.com"]


def test_mail_waits_for_a_wrong_password_to_be_mended(world, secure_mailbox):
    open_channel(world, secure_mailbox.url.replace("word", "wrong"))
    fail(world)
    send_all(world)
    open_channel(world, secure_mailbox.url)
    send_all(world, "+10s")
    assert (secure_mailbox.recipients, Alert.objects.get().state) == (["ops@example.com"], "sent")


def test_a_closed_webhook_is_named_with_the_cause_and_without_its_address(world):
    channel = open_channel(world, f"json://127.0.0.1:{free_port()}/private")
    assert send_test(channel, SYSTEM, world.now).error == "The connection failed: Connection refused"


def test_teams_takes_the_link_as_it_is_given_and_gets_the_cause_and_the_end_of_the_log(world, hosted_service):
    place = "/powerautomate/automations/direct/workflows/abc123/triggers/manual/paths/invoke?api-version=1&"
    open_channel(world, f"https://id.environment.api.powerplatform.com:443{place}sv=1.0&sig=signature")
    world.schedule(cron="0 * * * *")
    world.tick("+1h")
    [attempt] = world.claim()
    Printer(world, attempt)(f"{'[*] step_one ' * 10}\n" * 19 + "FATAL no database\n")
    world.finish(attempt, "failed", "It broke")
    detect(world.now)
    send_all(world)
    [request] = hosted_service
    text = json.loads(request.body)["attachments"][0]["content"]["body"][-1]["text"]
    assert place in request.url
    assert text.startswith("It broke") and f"/runs/{attempt.run.id}/" in text and text.endswith("FATAL no database")
    assert 900 < len(text) <= 1000


EMAIL_ADDRESSES = [
    *(f"{name}://from@example.com/key/own@example.com" for name in ("mailgun", "smtp2go", "sparkpost")),
    *(
        f"{name}://key:from@example.com/own@example.com"
        for name in ("brevo", "groundmail", "mailersend", "postmark", "resend", "sendgrid", "sequenzy")
    ),
    "ses://from@example.com/KEYID/SECRET/us-east-1/own@example.com",
    "azure://from@example.com/tenant/client/secret/own@example.com",
    "sendpulse://from@example.com/client/secret/own@example.com",
]


def test_every_email_service_sends_to_the_jobs_addresses(hosted_service):
    assert {"E-Mail", *map(apprise_services.service_of, EMAIL_ADDRESSES)} == apprise_services.EMAIL_SERVICES
    for url in EMAIL_ADDRESSES:
        hosted_service.clear()
        apprise_services.send(f"{url}?cc=own@example.org", ["owner@example.com"], "failed", "title", "body", {})
        sent = unquote_plus(str(hosted_service[-1].body))
        assert "owner@example.com" in sent and "own@" not in sent, url


def test_a_rules_addresses_are_for_its_email_channel_and_its_other_channels_still_hear(world, hosted_service):
    open_channel(world, EMAIL_ADDRESSES[0], "mail")
    open_channel(world, "json://127.0.0.1/", "hook")
    fail(world, alerts={"channels": ["mail", "hook"], "to": "owner@example.com"})
    send_all(world)
    sent = Alert.objects.order_by("channel").values_list("channel", "to", "state")
    assert list(sent) == [("hook", [], "sent"), ("mail", ["owner@example.com"], "sent")]
