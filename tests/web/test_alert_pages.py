import re

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*imghdr")


def test_the_first_channel_is_offered_as_the_default_even_if_a_job_named_it(pages):
    assert re.search(r'name="default"[^>]* checked', pages("admin").get("/alerts/channels/new/?name=mail").text)


def test_the_page_says_when_most_failures_would_reach_nobody(pages):
    client, channel = pages("admin"), {"url": "json://127.0.0.1/", "on": "failed"}
    assert "No channel is a default" in client.post("/alerts/channels/new/", channel | {"name": "a"}, follow=True).text
    saved = client.post("/alerts/channels/new/", channel | {"name": "b", "default": "on"}, follow=True)
    assert "No channel is a default" not in saved.text
