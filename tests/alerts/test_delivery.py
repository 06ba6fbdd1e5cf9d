"""The outbox, against real HTTP and SMTP servers."""

from datetime import timedelta

import pytest

from schedapp.alerts import apprise_services, deliver
from schedapp.alerts.channels import delete_channel, send_test, set_channel
from schedapp.alerts.deliver import channels_with_work, deliver_next
from schedapp.alerts.detect import detect
from schedapp.engine.access import SYSTEM
from schedapp.engine.definitions.crontab_import import import_crontab
from schedapp.importers.crontab import CrontabOptions
from schedapp.models import Alert, Channel, Event
from schedapp.spec.alerts import ChannelSpec
from tests.support.dashboard import Printer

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
    send_all(world, "+20s")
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
    assert apprise_services.send(f"mmost://{webhook.address}/token", [], "failed", "title", "<!channel> @all") == ""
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
    assert send_test(open_channel(world, webhook.url + "?rto=0.2"), SYSTEM, world.now).state == "failed"


@pytest.mark.parametrize("url", ["private", "https://example.com/private", "slack://private", "json://[private", ""])
def test_an_unusable_address_is_refused_without_being_repeated(api, url):
    reply = api().put("/api/v1/channels/ops", {"url": url}, "application/json")
    assert (reply.status_code, reply.json()["problems"][0]["path"]) == (422, ["url"])
    assert "private" not in reply.text


def test_a_change_keeps_what_it_does_not_mention(api, webhook):
    admin = api()
    admin.put("/api/v1/channels/ops", {"url": webhook.url, "labels": ["team=data"]}, "application/json")
    changed = admin.put("/api/v1/channels/ops", {"default": True, "on": ["failed"]}, "application/json").json()
    assert changed == {"name": "ops", "service": "JSON", "labels": ["team=data"], "default": True, "on": ["failed"]}
    assert admin.post("/api/v1/channels/ops/test").json()["state"] == "sent"


def import_and_run(world, line, *outcome):
    crontab = f"MAILTO=owner@example.com\n0 * * * * {line}"
    import_crontab(crontab, CrontabOptions.parse({"timezone": "UTC"}), SYSTEM, world.now, dry_run=False)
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
