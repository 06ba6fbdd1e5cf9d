"""An operator with a token, on a real server."""

from urllib.parse import unquote

from tests.support.people import PASSWORD

JOBS = """
    jobs:
      - name: job
        inputs: {path: "", note: ""}
        steps:
          - {name: shell, shell: 'echo "path=$PATH" $SCHEDAPP_INPUT_NOTE'}
          - {name: http, http: {url: "http://ADDRESS/${SCHEDAPP_INPUT_NOTE}", json: {note: "${SCHEDAPP_INPUT_NOTE}"}}}
"""
NOTE = '/127.0.0.1/?$(touch made); touch made", "admin": "1'


def test_an_operators_token_runs_jobs_whose_inputs_stay_values_until_it_is_revoked(installation, webhook):
    installation.cli("users", "create", "on-call", "--role", "operator", "--password-stdin", input=PASSWORD)
    [token] = installation.cli("tokens", "create", "on-call", "--expires-in", "1d").stdout.splitlines()
    installation.deploy(JOBS.replace("ADDRESS", webhook.address))
    installation.up()
    remote = {"SCHEDAPP_URL": installation.url, "SCHEDAPP_TOKEN": token}

    log = installation.cli("run", "job", "--input", "path=/x", "--input", f"note={NOTE}", "--wait", env=remote).stdout
    assert f"path={installation.env['PATH']} {NOTE}" in log
    assert not (installation.folder / "made").exists()
    [path] = webhook.paths
    assert (path.count("/"), unquote(path[1:]), webhook.received) == (1, NOTE, [{"note": NOTE}])

    assert "admin role" in installation.cli("secrets", "set", "key", input="value", env=remote, status=1).stderr
    installation.cli("tokens", "revoke", 1, env=remote)
    assert "refused the token" in installation.cli("tokens", "list", env=remote, status=1).stderr
    [event] = installation.json("audit", "--action", "token.revoked")
    assert (event["actor"], event["door"]) == ("on-call", "cli")
