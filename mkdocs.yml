site_name: schedapp
strict: true
use_directory_urls: false # So that the built pages can also be read straight from the disk.

theme:
  name: mkdocs
  highlightjs: false # It would be loaded from another host.
  color_mode: auto

# Under `strict`, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/deploy-from-a-repository.md
      - how-to/write-a-python-job.md
      - how-to/run-a-nightly-chain.md
      - how-to/use-secrets.md
      - how-to/write-a-connector.md
      - how-to/add-to-a-django-project.md
      - how-to/watch-then-move.md
      - how-to/move-from-cron.md
      - how-to/move-from-celery-beat.md
      - how-to/set-up-alerts.md
      - how-to/repair-runs.md
      - how-to/pause-and-skip.md
      - how-to/add-users.md
      - how-to/set-up-teams.md
      - how-to/serve-over-https.md
      - how-to/single-sign-on.md
      - how-to/run-as-a-service.md
      - how-to/run-on-several-machines.md
      - how-to/monitor.md
      - how-to/back-up-and-restore.md
      - how-to/upgrade.md
  - Reference:
      - reference/definitions.md
      - reference/schedules.md
      - reference/events.md
      - reference/external-jobs.md
      - reference/steps.md
      - reference/stored-files.md
      - reference/workflows.md
      - reference/fan-out.md
      - reference/sdk.md
      - reference/client.md
      - reference/django-tasks.md
      - reference/connectors.md
      - reference/celery.md
      - reference/deploying.md
      - reference/importing.md
      - reference/checking.md
      - reference/dashboard.md
      - reference/runs.md
      - reference/previews.md
      - reference/trends.md
      - reference/planning.md
      - reference/chains.md
      - reference/alerts.md
      - reference/access.md
      - reference/teams.md
      - reference/secrets.md
      - reference/workers.md
      - reference/storage.md
      - reference/cli.md
      - reference/api.md
      - reference/settings.md
  - Explanation:
      - explanation/architecture.md
      - explanation/reliability.md
      - explanation/airflow.md
      - speed.md
  - glossary.md
