import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedapp.engine.operations.run_now import start_run
from schedapp.engine.scheduling.pause import suspend_jobs
from schedapp.models import Job, Run
from schedapp.models.job import BROWSER, DJANGO_TASKS
from schedapp.models.plan import Plan
from schedapp.spec.step import StepSpec
from schedapp.web.charts.step_graph import STEP_HEIGHT, StepGraph
from tests.support.dashboard import PIPELINE, started, words
from tests.support.world import ADMIN

pytestmark = pytest.mark.usefixtures("shown_world")


def test_the_list_searches_filters_by_label_and_pages(world, pages):
    jobs = [{"name": f"job-{n:02}", "shell": "true", "labels": {"team": f"t{n % 20}"}} for n in range(60)]
    world.deploy({"jobs": [*jobs, {"name": "z", "shell": "true", "description": "Sends Invoices"}]})

    def names(query):
        return [row["job"].name for row in pages("viewer").get(f"/jobs/?{query}").context["rows"]]

    assert (len(names("")), names("page=2")[-1]) == (50, "z")
    assert names("q=invoices+sends") == ["z"]
    assert names("label=team=t1") == ["job-01", "job-21", "job-41"]
    assert names("q=invoices%00sends") == ["z"]
    assert names("show=failing") == []


def test_the_grid_holds_the_last_forty_runs_and_a_cell_loads_its_run(world, pages):
    world.deploy(PIPELINE)
    for number in range(42):
        run = start_run(world.job(), ADMIN, world.set("+1m").now)
        world.work(fail=["load"] if number == 41 else ())
    page = pages("viewer").get("/jobs/job/")
    assert page.text.count('class="grid-bar') == 40
    assert f"Run {run.pk}, load: failed" in page.text
    assert f"Run {run.pk}, publish: upstream failed" in page.text
    assert "97% 41 of 42" in words(page)
    headers = {"HX-Request": "true", "HX-Target": "selected-run"}
    side = pages("viewer").get(f"/jobs/job/?run={run.pk - 1}&step=load", headers=headers)
    assert words(side).startswith(f"Succeeded #{run.pk - 1}")
    assert "Step load" in words(side)


def test_revisions_show_their_differences_and_hide_variables_below_editor(world, pages):
    for command, password in (("old.sh", "first-value"), ("new.sh", "second-value")):
        world.deploy({"jobs": [{"name": "job", "shell": command, "env_vars": {"PASSWORD": password}}]})
    page = pages("operator").get("/jobs/job/revisions/2/")
    assert re.search(r"<del>-shell: old\.sh</del>\s*<ins>\+shell: new\.sh</ins>", page.text)
    for url in ("/jobs/job/", "/jobs/job/revisions/1/", "/jobs/job/revisions/2/"):
        assert "-value" not in pages("operator").get(url).text
        assert "-value" in pages("editor").get(url).text


def test_a_job_is_put_back_unless_it_changed_meanwhile(world, pages):
    for command in ("one", "two"):
        world.deploy({"jobs": [{"name": "job", "shell": command}]})
    url, client = "/jobs/job/revisions/1/revert/", pages("editor")
    stale = client.post(url, {"version": world.job().version - 1}, HTTP_REFERER="/jobs/job/", follow=True)
    assert "since you opened it" in words(stale)
    assert pages("operator").post(url, {"version": world.job().version}).status_code == 403
    client.post(url, {"version": world.job().version})
    assert (world.job().current.number, world.job().current.definition["shell"]) == (3, "one")


def test_a_suspended_job_says_so_and_a_deleted_one_keeps_its_pages(world, pages):
    run, client = started(world), pages("editor")
    suspend_jobs([world.job()], "Its file has gone.", ADMIN, world.now)
    assert "Its file has gone." in words(client.get("/jobs/job/"))
    assert "Suspended" in words(client.get("/jobs/"))
    assert "No jobs yet" in words(client.post("/jobs/job/delete/", follow=True))
    assert "This job was deleted" in words(client.get("/jobs/job/"))
    assert "Its job was deleted." in words(client.get(f"/runs/{run.pk}/"))
    assert client.get("/jobs/job/run/").status_code == 404


def test_run_now_reads_typed_parameters_and_names_a_bad_one(world, pages):
    parameters = [
        {"name": "count", "type": "int", "required": True},
        {"name": "dry", "type": "bool", "default": True},
        {"name": "region", "type": "str", "choices": ["eu", "us"], "default": "eu"},
    ]
    world.deploy({"jobs": [{"name": "job", "python": "m:f", "parameters": parameters, "cache": True}]})
    client, form = pages("operator"), {"input-count": "many", "input-dry": "false", "input-region": "eu"}
    assert client.get("/jobs/job/run/").text.count("<select") == 2
    refused = client.post("/jobs/job/run/", form)
    assert refused.context["form"].errors == {"input-count": ['expected a whole number, not "many"']}
    assert not Run.objects.exists()
    reply = client.post("/jobs/job/run/", form | {"input-count": " 3", "overwrite_cache": "on"})
    run = Run.objects.get()
    assert reply.url == f"/runs/{run.pk}/"
    assert run.settings["inputs"] == {"count": 3, "dry": False, "region": "eu"}
    assert (run.settings["given"], run.settings["overwrite_cache"]) == (["count", "dry"], True)


def test_run_now_keeps_the_types_of_plain_inputs_and_takes_the_triggers(world, pages):
    inputs = {"code": "007", "size": 1, "rate": 2, "ids": [1], "note": "a\nb"}
    trigger = world.schedule({"inputs": inputs}, cron="0 0 * * *", inputs={"region": "us"}, trigger_time_input_key="at")
    typed = {"code": "008", "size": "2", "rate": "2.5", "ids": "[1, 2]", "note": "a\r\nb", "region": "us", "at": ""}
    pages("operator").post(f"/jobs/job/run/?trigger={trigger.pk}", {f"input-{k}": v for k, v in typed.items()})
    run = Run.objects.get()
    assert run.settings["inputs"] == {
        "code": "008",
        "size": 2,
        "rate": 2.5,
        "ids": [1, 2],
        "note": "a\nb",
        "region": "us",
    }
    assert isinstance(run.settings["inputs"]["size"], int)
    assert (run.trigger, run.settings["time_input"]) == (trigger, "at")
    assert run.settings["given"] == ["code", "size", "rate", "ids"]


def test_run_now_does_not_ask_for_the_input_that_triggers_bind_to_the_due_time(world, pages):
    parameters = [{"name": "at", "type": "datetime", "required": True}]
    world.schedule({"parameters": parameters}, cron="0 0 * * *", trigger_time_input_key="at")
    text = words(pages("operator").get("/jobs/job/run/"))
    assert "Left empty, it is the time at which the run is due." in text
    assert "Required." not in text


def plan(needs):
    return Plan.of([StepSpec(name=f"s{i}", shell="true", needs=[f"s{n}" for n in own]) for i, own in enumerate(needs)])


@settings(max_examples=60)
@given(st.lists(st.sets(st.integers(0, 40), max_size=4), min_size=2, max_size=60))
def test_the_graph_draws_every_step_apart_and_right_of_what_it_needs(wishes):
    graph = StepGraph(plan([{n % index for n in own} if index else () for index, own in enumerate(wishes)]))
    nodes = {node.step.name: node for node in graph.nodes}
    assert len(nodes) == len(wishes)
    for node in graph.nodes:
        assert 0 <= node.x <= graph.width - node.width
        assert 0 <= node.y <= graph.height - STEP_HEIGHT
        assert all(nodes[need].x + nodes[need].width < node.x for need in node.step.needs)
    for a, b in combinations(graph.nodes, 2):
        assert abs(a.y - b.y) >= STEP_HEIGHT or a.x + a.width <= b.x or b.x + b.width <= a.x
    if not graph.is_simplified:
        drawn = {(int(a), int(b)) for a, b in re.findall(r'data-from="(\d+)" data-to="(\d+)"', graph.svg())}
        assert drawn == {(nodes[need].key, node.key) for node in graph.nodes for need in node.step.needs}


@pytest.mark.parametrize(
    ("needs", "links"),
    [([(), *[[0]] * 498, range(1, 499)], 2), ([range(max(0, n - 20), n) for n in range(500)], 499)],
    ids=["fan", "dense chain"],
)
def test_five_hundred_steps_need_few_links(needs, links):
    assert len(StepGraph(plan(needs)).links) == links


@pytest.mark.parametrize(("source", "is_file"), [("jobs.yaml", True), (BROWSER, False), (DJANGO_TASKS, False)])
def test_only_a_job_from_a_file_is_said_to_be_deployed_again(world, pages, source, is_file):
    for command in ("true", "false"):
        world.deploy({"jobs": {"job": {"shell": command}}})
    Job.objects.update(source=source)
    assert ("again brings it back" in pages().get("/jobs/job/").text) == is_file
    assert ("The next deploy of" in pages().get("/jobs/job/revisions/1/").text) == is_file
