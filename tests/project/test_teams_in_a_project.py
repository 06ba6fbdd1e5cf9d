"""Teams with a project's own user model, whose users are in another database than the teams."""

from contextlib import closing

import pytest

from tests.project.test_in_a_project import Project

SETTINGS = """
DATABASES["jobs"] = {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "jobs.db"}
SCHEDAPP, ALLOWED_HOSTS = {"DATABASE": "jobs"}, ["testserver"]
"""
VISIT = """
from django.test import Client
from people.models import Customer

def signed_in(name):
    client = Client()
    client.force_login(Customer.objects.get(address=name + "@example.com"))
    return client

boss, clerk, team = signed_in("boss"), signed_in("clerk"), "/schedules/teams/1/"
assert clerk.get("/schedules/").status_code == 403
boss.post("/schedules/teams/", {"name": "data"})
boss.post(team, {"form": "member", "user": "clerk@example.com", "role": "editor"})
assert "Editor in" in boss.get("/schedules/users/").text
clerk.post("/schedules/secrets/", {"name": "key", "value": "value", "team": "data"})
token = clerk.post(team, {"form": "token", "token_name": "ci"}, follow=True).text.partition("sched_")[2][:43]
assert "Only for data" in clerk.get("/schedules/account/").text
assert "1 job" not in clerk.get("/schedules/teams/").text
program = Client(headers={"Authorization": "Bearer sched_" + token})
program.post("/schedules/api/v1/jobs", {"name": "job", "team": "data", "shell": "true"}, "application/json")
assert "1 job" in clerk.get("/schedules/teams/").text
for path in ("secrets", "tokens", "jobs"):
    assert [each["team"] for each in program.get(f"/schedules/api/v1/{path}?team=mine").json()["items"]] == ["data"]
assert program.get("/schedules/api/v1/teams").json()["items"][0]["members"][0]["user"] == "clerk@example.com"
boss.post(team + "revoke/", {"user": "clerk@example.com"})
print(program.get("/schedules/api/v1/me").status_code, clerk.get(team).status_code)
"""


@pytest.mark.once
def test_a_projects_user_is_let_into_a_team_works_in_it_and_leaves(tmp_path):
    with closing(Project(tmp_path, SETTINGS)) as project:
        project.migrate("jobs")
        assert "401 403" in project.shell(VISIT)
