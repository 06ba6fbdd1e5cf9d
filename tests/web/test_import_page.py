from pathlib import Path

from playwright.sync_api import expect

from schedapp.engine.definitions import edit
from schedapp.engine.definitions.text_import import import_text
from schedapp.importers.options import ImportOptions
from schedapp.models import Job, Trigger
from tests.support.world import ADMIN

EXAMPLE = Path(__file__).parents[2] / "examples/importing/crontab"


def test_a_pasted_crontab_is_saved_only_as_it_was_previewed(live_server, sign_in):
    page = sign_in(live_server, "editor")
    page.goto(f"{live_server.url}/import/")
    page.get_by_label("What to import", exact=True).fill("\n" + EXAMPLE.read_text() + "@daily echo '<b>bold</b>'")
    page.get_by_label("Time zone of its machine").fill("Europe/London")
    page.get_by_role("button", name="Preview").click()
    preview = page.locator("#preview")
    for words in ["5 jobs", "Line 17", "@reboot is not a time", "01:30 happens twice", "echo '<b>bold</b>'"]:
        expect(preview).to_contain_text(words)
    page.get_by_label("Run as").fill("nobody")
    page.get_by_role("button", name="Import paused").click()
    expect(preview).to_contain_text("Nothing was saved")
    expect(preview).to_contain_text("Line 17")
    assert not Job.objects.exists()
    page.get_by_role("button", name="Import paused").click()
    expect(page.get_by_text("Imported 5 jobs")).to_be_visible()
    assert [trigger.next_fire_at for trigger in Trigger.objects.all()] == [None] * 5


def test_bad_input_is_named_and_the_text_is_kept(pages):
    reply = pages("editor").post("/import/", {"text": "@daily backup", "timezone": "Lundon"})
    assert "did you mean Europe/London" in reply.text
    assert "@daily backup</textarea>" in reply.text
    assert pages("operator").get("/import/").status_code == 403


def test_a_line_is_known_again_after_its_trigger_is_renamed(world):
    options = ImportOptions(timezone="UTC")
    import_text("0 4 * * * backup", options, ADMIN, world.now, dry_run=False)
    trigger = Trigger.objects.get()
    edit.save_trigger(trigger.job, trigger.written() | {"name": "nightly"}, ADMIN, world.now, trigger=trigger)
    assert import_text("0 4 * * * backup", options, ADMIN, world.now, dry_run=True)[1].jobs == []


def test_the_page_recognises_a_workflow_and_can_only_watch_it(pages):
    editor, form = pages("editor"), {"text": EXAMPLE.with_name("workflow.yml").read_text(), "mode": "paused"}
    preview = editor.post("/import/", form)
    for words in ["1 job from a GitHub Actions workflow", "stays in GitHub", "America/New_York", "Import and watch"]:
        assert words in preview.text
    assert editor.post("/import/", form | {"save": preview.context["seen"]}).status_code == 302
    assert Job.objects.get().external and all(trigger.next_fire_at for trigger in Trigger.objects.all())
    assert "manifest holds no CronJob" in editor.post("/import/", {"text": "apiVersion: v1\nkind: Pod"}).text
