from html import escape
from unicodedata import normalize
from urllib.parse import quote

import pytest

from schedapp.models import Job, Pool
from schedapp.spec.job import JobSpec
from schedapp.spec.problems import InvalidInput

DECOMPOSED = normalize("NFD", "Café rapport")


@pytest.mark.parametrize("name", ["दैनिक रिपोर्ट", "Backup (prod), Sam's", "Sam’s R&D – 日次、集計", DECOMPOSED])
def test_a_name_works_in_files_commands_the_api_and_pages(name, terminal, api, pages):
    terminal.deploy(f'jobs: [{{name: "{name}", shell: x, triggers: {{name: "{name}", cron: "@daily"}}}}]')
    stored = normalize("NFC", name)
    assert Job.objects.get().name == stored
    assert [job["name"] for job in terminal.json("jobs", "list", "--search", name)] == [stored]
    assert terminal.json("triggers", "show", f"{name}/{name}")["name"] == stored
    assert api().get(f"/api/v1/jobs/{quote(name)}").json()["name"] == stored
    assert escape(stored) in pages().get(f"/jobs/{quote(name)}/").text
    assert terminal.deploy(terminal("export").out, name="export.yaml").out == "Nothing changed.\n"


def test_two_spellings_of_an_accent_are_one_name(terminal, api):
    terminal.deploy("{jobs: {Café rapport: {shell: x}}, pools: {Café rapport: {slots: 1, description: Kept}}}")
    refused = api().post("/api/v1/jobs", {"name": DECOMPOSED, "shell": "y"}, "application/json")
    assert "already exists" in refused.json()["detail"]
    terminal("pools", "save", DECOMPOSED, "--set", "slots=2")
    assert list(Pool.objects.values_list("slots", "description")) == [(2, "Kept")]


def test_labels_and_inputs_can_be_named_in_any_script():
    job = JobSpec.parse({"name": "j", "shell": "x", "labels": {"टीम": "a"}, "inputs": {"วันที่": 1}})
    assert (job.labels, job.inputs) == ({"टीम": "a"}, {"วันที่": 1})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"name": "a/b"}, "cannot hold '/'"),
        ({"name": "a\u202eb"}, r"cannot hold '\\u202e'"),
        ({"name": "a\xa0b"}, r"cannot hold '\\xa0'"),
        ({"name": ".."}, "start with a letter"),
        ({"name": "é" * 201}, "1 to 200"),
        ({"queue": "a,b"}, "cannot hold a comma"),
        ({"shell": None, "steps": [{"name": "a, b", "shell": "x"}]}, "cannot hold a comma"),
    ],
)
def test_a_refusal_says_what_is_wrong_with_the_name(keys, words):
    with pytest.raises(InvalidInput, match=words):
        JobSpec.parse({"name": "j", "shell": "x"} | keys)
