import json
from urllib.parse import parse_qs, unquote

import pytest

from schedapp.spec.actions import HttpSpec
from schedapp.spec.problems import InvalidInput
from tests.support.job_service import JobService

AWKWARD = 'a&b=c/../d?e#f@g "h" <é€> ${SECRET}'
INPUT = "${SCHEDAPP_INPUT_X}"


def send(steps, value="", env_vars=None, **http):
    return steps.run(http=http, env_vars=env_vars or {"SECRET": "s3cret"}, context={"inputs": {"x": value}})


def test_a_json_answer_is_the_output(steps, job_service):
    done = send(steps, url=job_service.url, json={"n": 1}, headers={"authorization": "Bearer ${SECRET}"})
    [request] = job_service.requests
    assert (request.method, request.body, request.headers["Authorization"]) == ("POST", '{"n": 1}', "Bearer s3cret")
    assert (done.state, done.value) == ("succeeded", {"id": "j/1"})


def test_an_input_stays_one_value_wherever_it_is_put(steps, job_service):
    send(steps, AWKWARD, url=f"{job_service.url}/a/{INPUT}?q={INPUT}", json={"k": INPUT}, headers={"X-Note": INPUT})
    form = {"content-type": "application/x-www-form-urlencoded"}
    send(steps, AWKWARD, url=job_service.url, body=f"k={INPUT}", headers=form)
    send(steps, AWKWARD, url=job_service.url, body=f'{{"k": "{INPUT}"}}', headers={"Content-Type": "application/json"})
    first, second, third = job_service.requests
    path, query = first.path.split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "a", AWKWARD]
    assert parse_qs(query)["q"] == parse_qs(second.body)["k"] == [AWKWARD]
    assert json.loads(first.body) == json.loads(third.body) == {"k": AWKWARD}
    assert first.headers["X-Note"].encode("latin-1").decode() == AWKWARD


@pytest.mark.parametrize(
    ("value", "path", "header", "reason"),
    [
        ("a\r\nX-Admin: 1", "/", INPUT, "line break"),
        ("a\r\n X-Admin: 1", "/", INPUT, "line break"),
        ("..", f"/reports/{INPUT}/users", "a", "another path"),
        ("a", "/${TYPO}", "a", "Nothing sets the variable in ${TYPO}"),
    ],
)
def test_a_request_that_an_input_would_distort_is_not_sent(steps, job_service, value, path, header, reason):
    failed = send(steps, value, url=job_service.url + path, headers={"X-Note": header})
    assert (failed.state, job_service.requests) == ("failed", [])
    assert reason in failed.reason


@pytest.mark.parametrize(
    "http",
    [
        *({"url": url} for url in [f"http://{INPUT}/", f"http://localhost{INPUT}", f"http://localhost:{INPUT}", INPUT]),
        {"url": "http://localhost/", "headers": {"Host": INPUT}},
    ],
)
def test_no_variable_can_stand_for_the_host(http):
    with pytest.raises(InvalidInput):
        HttpSpec.parse(http)


def test_a_doubled_dollar_sends_a_placeholder_as_text(steps, job_service):
    send(steps, url=job_service.url, body="$${SECRET}")
    assert job_service.requests[0].body == "${SECRET}"


def test_a_status_decides_and_a_cut_off_answer_fails(steps, job_service):
    job_service.answers |= {"/gone": (404, b"no", {}), "/cut": (200, b"ab", {"Content-Length": 9})}
    assert "answered 404" in send(steps, url=f"{job_service.url}/gone").reason
    assert send(steps, url=f"{job_service.url}/gone", expect_status=404).value == "no"
    assert "before the whole answer" in send(steps, url=f"{job_service.url}/cut").reason


def test_a_large_answer_succeeds_without_an_output(steps, job_service):
    job_service.answers["/"] = (200, b"1" * 1_000_100, {})
    done = send(steps, url=job_service.url + "/")
    assert (done.state, done.output) == ("succeeded", None)


def test_a_redirect_takes_headers_to_no_other_host_and_never_turns_a_post_into_a_get(steps, job_service):
    other = JobService()
    job_service.answers |= {"/a": (302, b"", {"Location": "/b"}), "/b": (302, b"", {"Location": other.url})}
    try:
        assert send(steps, url=f"{job_service.url}/a", headers={"X-Key": "k"}).state == "succeeded"
        refused = send(steps, url=f"{job_service.url}/a", json={})
    finally:
        other.close()
    assert [request.headers["X-Key"] for request in job_service.requests[:2] + other.requests] == ["k", "k", None]
    assert "answered 302 Found. It points to /b" in refused.reason


@pytest.mark.parametrize(
    ("content", "charset", "value"),
    [
        ("Größe".encode("latin-1"), "ISO-8859-1", "Größe"),
        ('["Größe"]'.encode("latin-1"), "ISO-8859-1", ["Größe"]),
        ('["Größe"]'.encode(), "ISO-8859-1", ["Größe"]),
        ("Größe".encode(), "misspelt", "Größe"),
    ],
)
def test_an_answer_is_read_in_its_charset(steps, job_service, content, charset, value):
    job_service.answers["/"] = (200, content, {"Content-Type": f"text/plain; charset={charset}"})
    assert send(steps, url=job_service.url + "/").value == value
