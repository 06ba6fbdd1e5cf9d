import subprocess
import sys

from tests.support.installation import Installation

GAP = ("preview", "30 2 * * *", "--tz", "America/New_York", "--after", "2027-03-13", "-n", 2)


def test_it_gives_fires_and_dated_warnings_without_django_or_a_database(tmp_path):
    site = Installation(tmp_path)
    found = site.json(*GAP, "--zone", "asia/tokyo")
    assert (found["description"], found["fires"]) == (
        "At 02:30 every day",
        ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z"],
    )
    assert (found["warnings"][0]["code"], found["warnings"][0]["at"]) == ("dst_gap", "2027-03-14T07:00:00Z")
    assert found["zones"]["Asia/Tokyo"][1] == "2027-03-14T16:00:00+09:00"
    command = [sys.executable, "-X", "importtime", "-m", "schedapp", *map(str, GAP), "--on-gap", "skip"]
    done = subprocess.run(command, env=site.env, capture_output=True, text=True, check=True)
    assert "Sun 14 Mar 2027 has no 02:30. That run is skipped." in done.stdout
    assert "schedapp.spec.preview.fires" in done.stderr
    assert "django" not in done.stderr
    assert not site.home.exists()


def test_it_shows_holidays_and_windows(tmp_path):
    options = ("--holidays", "US", "--after", "2027-01-17", "-n", 2, "--window", "14:30-15:00", "--takes", "1h")
    shown = Installation(tmp_path).cli("preview", "--rrule", "FREQ=DAILY;BYHOUR=9", *options).stdout
    assert "Mon 18 Jan 2027 09:00 UTC  left out: Martin Luther King Jr. Day" in shown
    assert "starts Tue 19 Jan 2027 14:30 UTC" in shown
    assert "Warning (window_overrun)" in shown


def test_bad_input_names_the_option(tmp_path):
    refusal = Installation(tmp_path).cli("preview", "61 * * * *", "--tz", "Europe/Londn", "-n", 1001, status=2).stderr
    assert sorted(line.partition(":")[0] for line in refusal.splitlines()) == ["--tz", "-n", "EXPR"]


def test_it_can_use_a_stored_calendar(installation):
    installation.deploy("calendars: {freeze: {blackouts: [2027-01-18]}}")
    found = installation.json("preview", "0 9 * * *", "--calendar", "freeze", "--after", "2027-01-18", "-n", 1)
    assert found["fires"] == ["2027-01-19T09:00:00Z"]


def test_it_says_which_tools_schedule_it_was_given(tmp_path):
    shown = Installation(tmp_path).cli("preview", "TZ=Asia/Tokyo 0 6 * * * /usr/bin/backup").stdout
    assert shown.splitlines()[:4] == [
        'Read as a crontab line with a zone: {cron: "0 6 * * *", timezone: "Asia/Tokyo"}',
        "  The rest is the command: /usr/bin/backup",
        "",
        "At 06:00 every day (Asia/Tokyo)",
    ]
