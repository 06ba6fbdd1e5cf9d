import pytest


def ask(api, **question):
    return api("viewer").post("/api/v1/preview", question, content_type="application/json")


def test_a_viewer_previews_with_stored_calendars_and_a_jobs_windows(api, world):
    world.deploy("""
        calendars: {us: {holidays: US}}
        jobs: [{name: job, shell: "true", window: {from: "14:30", to: "19:45"}}]
    """)
    found = ask(
        api, cron="0 9 * * MON", calendar="us", on_excluded="next", after="2027-01-12", count=1, job="job"
    ).json()
    assert found["fires"] == ["2027-01-19T09:00:00Z"]
    assert [(left["reason"], left["moved_to"]) for left in found["excluded"]] == [
        ("Martin Luther King Jr. Day", "2027-01-19T09:00:00Z")
    ]
    assert [start["starts"] for start in found["starts"]] == ["2027-01-19T14:30:00Z"]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"cron": "0 0 30 2 *"}, "can never fire"),
        ({"cron": "@daily", "count": 1001}, "1000"),
        ({"cron": "@daily", "calendar": "none"}, "no calendar"),
        ({"cron": "@daily", "holidays": "Atlantis"}, "no public holidays"),
        ({"cron": "@daily", "timzone": "UTC"}, "did you mean"),
        ({}, "exactly one"),
    ],
)
def test_bad_input_is_refused_in_words(api, question, words):
    refusal = ask(api, **question)
    assert refusal.status_code == 422
    assert words in refusal.json()["detail"]


def test_another_tools_schedule_is_translated(api):
    found = ask(api, cron="cron(0 12 ? * 2 *)", after="2027-01-01", count=1).json()
    assert found["fires"] == ["2027-01-04T12:00:00Z"]
    assert [(each["tool"], each["keys"]) for each in found["readings"]] == [("AWS's cron", {"cron": "0 12 * * MON"})]
