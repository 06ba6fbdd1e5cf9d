"""Fills in and posts a page's form as a browser would, without one."""

import re
from html import unescape
from html.parser import HTMLParser

import pytest


class Controls(HTMLParser):
    def __init__(self, any_form=False):
        super().__init__()
        self.values, self.inside, self.open, self.any_form = {}, False, None, any_form

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.inside |= tag == "form" and (self.any_form or "editor" in attrs.get("class", ""))
        if not self.inside or (tag != "option" and "name" not in attrs):
            return
        if tag == "input" and (attrs.get("type") not in ("radio", "checkbox") or "checked" in attrs):
            value = attrs.get("value", "on" if "checked" in attrs else "")
            self.values.setdefault(attrs["name"], []).append(value.replace("\n", ""))
        elif tag in ("select", "textarea"):
            self.open, self.values[attrs["name"]] = (tag, attrs["name"]), []
        elif tag == "option" and ("selected" in attrs or not self.values[self.open[1]]):
            self.values[self.open[1]] = [attrs["value"]]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = [re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))]

    def handle_endtag(self, tag):
        self.inside &= tag != "form"
        self.open = None if tag in ("select", "textarea") else self.open


class Form:
    def __init__(self, client, url):
        self.client, self.url = client, url
        self._read(client.get(url))
        assert self.response.status_code == 200

    def _read(self, response):
        controls = Controls()
        self.response, self.html = response, response.content.decode()
        controls.feed(self.html)
        self.values = controls.values or self.values

    def fill(self, texts):
        assert not texts.keys() - self.values.keys() - {"confirmed"}, "the form has no such control"
        if "cron" in texts:  # Its field shows only once this is chosen.
            texts = {"kind": "cron"} | texts
        self.values |= {name: text if isinstance(text, list) else [text] for name, text in texts.items()}
        return self

    def press(self, task="save", headers=None):
        """The form is then the one that came back."""
        self._read(self.client.post(self.url, self.values | {"do": task}, headers=headers))
        return self

    def save(self):
        assert self.press().response.status_code == 302, self.errors or self.text
        return self

    @property
    def text(self):
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", self.html)).split())

    @property
    def errors(self):
        found = re.findall(r'data-field="([^"]+)">[^<]*</a>: <span>([^<]*)', self.html)
        return {name: unescape(message) for name, message in reversed(found)}


@pytest.fixture
def form(pages, world, monkeypatch):
    """`form("/triggers/new/").fill({...}).save()`, as an editor, at the `world`'s time."""
    monkeypatch.setattr("schedapp.web.middleware.access.current_time", lambda: world.now)
    return lambda url, role="editor": Form(pages(role), url)
