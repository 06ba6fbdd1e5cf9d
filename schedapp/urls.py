"""The dashboard's pages and the API."""

from django.urls import URLResolver, path
from django.urls.resolvers import RoutePattern

from schedapp.api import worker_calls
from schedapp.conf import app_options
from schedapp.web.middleware.health import health
from schedapp.web.middleware.stack import as_page, as_public, wrapped
from schedapp.web.views import (
    alerts,
    api_docs,
    audit,
    backfills,
    beat_import,
    calendar,
    chains,
    editor,
    external,
    feeds,
    htmx,
    importing,
    jobs,
    log,
    overview,
    pauses,
    pings,
    preview,
    resources,
    run_list,
    runs,
    secrets,
    signin,
    status,
    teams,
    top_bar,
    triggers,
    users,
    webhooks,
    why,
    workers,
)

app_name = "schedapp"


class _LoadedOnFirstUse(URLResolver):
    """The API takes a fifth of a web server's memory and start, and many installations never call it over HTTP."""

    def _populate(self) -> None:
        # Django calls this to reverse any address at all, but reads `url_patterns` for one in this namespace.
        if "url_patterns" in vars(self):
            super()._populate()


_pages = [
    # Overview
    path("", overview.home, name="overview"),
    path("problems/", overview.problems, name="problems"),
    path("demo/load/", overview.load_demo, name="demo-load"),
    path("demo/remove/", overview.remove_demo, name="demo-remove"),
    path("search/", top_bar.search, name="search"),
    path("frame/", top_bar.refresh, name="top-bar"),
    path("display-zone/", top_bar.choose_zone, name="display-zone"),
    # Jobs
    path("jobs/", jobs.job_list, name="jobs"),
    path("jobs/<str:name>/", jobs.job_page, name="job"),
    path("jobs/<str:name>/trends/", jobs.trends, name="job-trends"),
    path("jobs/<str:name>/edit/", editor.edit_job, name="job-edit"),
    path("jobs/<str:name>/run/", jobs.run_now, name="job-run"),
    path("jobs/<str:name>/delete/", jobs.delete, name="job-delete"),
    path("jobs/<str:name>/address/", external.make_address, name="job-address"),
    path("jobs/<str:name>/revisions/<int:number>/", jobs.revision_page, name="revision"),
    path("jobs/<str:name>/revisions/<int:number>/revert/", jobs.revert, name="revision-revert"),
    path("map/", chains.map_page, name="map"),
    path("import/", importing.importing, name="import"),
    # Triggers
    path("triggers/", triggers.trigger_list, name="triggers"),
    path("triggers/act/", triggers.act, name="triggers-act"),
    path("triggers/new/", editor.new_trigger, name="trigger-new"),
    path("triggers/<int:pk>/", triggers.trigger_page, name="trigger"),
    path("triggers/<int:pk>/edit/", editor.edit_trigger, name="trigger-edit"),
    path("triggers/<int:pk>/delete/", triggers.delete, name="trigger-delete"),
    path("triggers/<int:pk>/dismiss-flag/", triggers.dismiss, name="trigger-dismiss-flag"),
    path("triggers/<int:pk>/address/", triggers.make_address, name="trigger-address"),
    path("triggers/<int:pk>/correct/", external.correct, name="trigger-correct"),
    path("triggers/<int:pk>/files/", triggers.decide_on_files, name="trigger-files"),
    path("triggers/<int:pk>/estimate/", chains.estimate_panel, name="trigger-estimate"),
    path("triggers/<int:pk>/skip/", pauses.skip, name="trigger-skip"),
    path("triggers/<int:pk>/pause-until/", pauses.pause_until, name="trigger-pause-until"),
    # Named schedules, calendars and pools
    path("schedules/", resources.resource_list, name="resources"),
    path("schedules/new/", resources.edit_resource, {"key": "schedules"}, name="schedule-new"),
    path("schedules/<uuid:uuid>/", resources.edit_resource, {"key": "schedules"}, name="schedule-edit"),
    path("schedules/<uuid:uuid>/delete/", resources.delete_resource, {"key": "schedules"}, name="schedule-delete"),
    path("schedules/calendars/new/", resources.edit_resource, {"key": "calendars"}, name="calendar-new"),
    path("schedules/calendars/<int:pk>/", resources.edit_resource, {"key": "calendars"}, name="calendar-edit"),
    path(
        "schedules/calendars/<int:pk>/delete/", resources.delete_resource, {"key": "calendars"}, name="calendar-delete"
    ),
    path("schedules/pools/new/", resources.edit_resource, {"key": "pools"}, name="pool-new"),
    path("schedules/pools/<int:pk>/", resources.edit_resource, {"key": "pools"}, name="pool-edit"),
    path("schedules/pools/<int:pk>/delete/", resources.delete_resource, {"key": "pools"}, name="pool-delete"),
    # Runs
    path("runs/", run_list.run_list, name="runs"),
    path("runs/act/", run_list.act, name="runs-act"),
    path("runs/<int:run_id>/", runs.run_page, name="run"),
    path("runs/<int:run_id>/cancel/", runs.cancel, name="run-cancel"),
    path("runs/<int:run_id>/give-up/", runs.give_up, name="run-give-up"),
    path("runs/<int:run_id>/clear/", runs.clear, name="run-clear"),
    path("runs/<int:run_id>/downstream/", runs.downstream, name="run-downstream"),
    path("runs/<int:run_id>/mark/", runs.mark, name="run-mark"),
    path("runs/<int:run_id>/answer/", runs.answer, name="run-answer"),
    path("runs/<int:run_id>/waive/", runs.waive, name="run-waive"),
    path("attempts/<int:attempt_id>/log/", log.log, name="log"),
    path("attempts/<int:attempt_id>/log/download/", log.download, name="log-download"),
    path("attempts/<int:attempt_id>/output/", log.output, name="output"),
    path("triggers/<int:trigger_id>/backfill/", backfills.new_backfill, name="backfill-new"),
    path("backfills/<int:backfill_id>/", backfills.backfill_page, name="backfill"),
    path("backfills/<int:backfill_id>/cancel/", backfills.cancel, name="backfill-cancel"),
    # Planning
    path("calendar/", calendar.calendar, name="calendar"),
    path("preview/", preview.preview_page, name="preview"),
    path("clock-changes/", calendar.clock_changes, name="clock-changes"),
    path("why/", why.why, name="why"),
    path("maintenance/", pauses.maintenance, name="maintenance"),
    path("maintenance/<int:pk>/end/", pauses.end_maintenance, name="maintenance-end"),
    path("feeds/", feeds.feeds, name="feeds"),
    path("feeds/<int:pk>/revoke/", feeds.revoke, name="feed-revoke"),
    path("feeds/<slug:secret>.ics", feeds.feed_file, name="feed-file"),
    # Managing the installation
    path("alerts/", alerts.alerts, name="alerts"),
    path("alerts/channels/new/", alerts.edit_channel, name="channel-new"),
    path("alerts/channels/<int:pk>/", alerts.edit_channel, name="channel"),
    path("alerts/channels/<int:pk>/test/", alerts.test_channel, name="channel-test"),
    path("alerts/channels/<int:pk>/delete/", alerts.delete, name="channel-delete"),
    path("secrets/", secrets.secrets, name="secrets"),
    path("secrets/delete/", secrets.delete, name="secret-delete"),
    path("audit/", audit.log, name="audit"),
    path("audit/recent/", audit.recent, name="audit-recent"),
    path("status/", status.status, name="status"),
    path("status/workers/", workers.workers, name="workers"),
    path("status/workers/<str:name>/revoke/", workers.revoke, name="worker-revoke"),
    path("status/retention/", status.change_retention, name="retention"),
    # Accounts
    path("logout/", signin.sign_out, name="logout"),
    path("account/", users.account, name="account"),
    path("tokens/<int:pk>/revoke/", users.revoke_token, name="token-revoke"),
    path("users/", users.users, name="users"),
    path("users/<str:pk>/", users.one_user, name="user"),
    path("teams/", teams.team_list, name="teams"),
    path("teams/<int:pk>/", teams.one_team, name="team"),
    path("teams/<int:pk>/revoke/", teams.revoke, name="team-revoke"),
    path("teams/<int:pk>/workers/", teams.choose_workers, name="team-workers"),
    path("teams/<int:pk>/delete/", teams.delete, name="team-delete"),
]
_api_reference = [
    path("api/v1/", api_docs.to_reference, name="api-root"),
    path("api/v1/docs", api_docs.reference, name="api-docs"),
    path("api/v1/docs/swagger-ui.css", api_docs.swagger_file, {"name": "swagger-ui.css"}, name="swagger-css"),
    path(
        "api/v1/docs/swagger-ui-bundle.js", api_docs.swagger_file, {"name": "swagger-ui-bundle.js"}, name="swagger-js"
    ),
]
if not app_options().standalone:
    _pages += [
        path("import/celery-beat/", beat_import.beat_import, name="import-beat"),
        path("step-choices/", editor.choices, name="step-choices"),
    ]
else:  # A project has its own sign-in, and looks after its accounts.
    _pages += [
        path("login/", signin.sign_in, name="login"),
        path("login/oidc/", signin.begin_oidc, name="oidc"),
        path("login/oidc/callback/", signin.complete_oidc, name="oidc-callback"),
        path("setup/", signin.setup, name="setup"),
        path("password/", signin.choose_password, name="password"),
        path("users/<int:pk>/disable/", users.set_active, {"active": False}, name="user-disable"),
        path("users/<int:pk>/enable/", users.set_active, {"active": True}, name="user-enable"),
    ]

# Django tries each in turn, so what programs call by the hundred comes first.
urlpatterns = [
    path("ping/<path:address>", as_public(pings.receive), name="ping"),
    path("hooks/<slug:secret>", as_public(webhooks.receive), name="webhook"),
    path("api/v1/worker/<slug:call>", as_public(worker_calls.answer), name="worker-call"),
    *wrapped(_api_reference, as_page),
    _LoadedOnFirstUse(RoutePattern("api/v1/"), "schedapp.api_urls", app_name="ninja", namespace="api"),
    *wrapped(_pages, as_page),
    path("healthz", as_public(health), name="health"),
    path("htmx.js", as_public(htmx.script), name="htmx"),
]
