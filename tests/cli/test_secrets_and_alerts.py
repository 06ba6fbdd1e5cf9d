"""Secrets and alerts through real processes."""

import json
import os
import signal

from tests.support.installation import eventually

SECRET = "hunter2-it's-pässword"
CODE = """
    import os, sys, time

    def split():
        secret = os.environ["KEY"].encode()
        for stream in (1, 2):
            os.write(stream, b"before " + secret[:9])
            time.sleep(0.2)
            os.write(stream, secret[9:] + b" after\\n")
        return {"nested": [os.environ["KEY"]], "length": len(secret)}

    def fail():
        raise ValueError("refused: " + os.environ["KEY"] + "x" * 5000 + os.environ["KEY"])

    def without():
        print(dict(os.environ))
"""
JOBS = """
    jobs:
      - name: leaky
        steps:
          - {name: split, python: "steps:split", secrets: {KEY: key}}
          - {name: fail, python: "steps:fail", secrets: {KEY: key}}
          - {name: without, needs: split, python: "steps:without"}
          - {name: shell, shell: 'set -x; env; export -p; echo "$KEY"', secrets: {KEY: key}}
          - {name: absent, shell: "true", secrets: {KEY: absent}}
          - name: http
            secrets: {TOKEN: token}
            http: {url: "http://ADDRESS/", json: {}, headers: {Authorization: "Bearer ${TOKEN}"}}
"""


def test_no_secret_and_no_server_credential_is_stored_in_the_clear(installation, webhook):
    server_key = (installation.home / "secret.key").read_text().strip()
    installation.cli("secrets", "set", "key", input=f"\ufeff{SECRET}\r\n")
    installation.cli("secrets", "set", "token", input="hunter2-token\n")
    installation.write("steps.py", CODE)
    installation.deploy(JOBS.replace("ADDRESS", webhook.address))
    installation.up(env={"CLOUD_PASSWORD": "hunter2-of-the-server", "SCHEDAPP_TOKEN": "hunter2-of-the-cli"})
    installation.cli("secrets", "rotate-key")  # The worker that is running must follow it.

    done = installation.cli("run", "leaky", "--wait", status=1)
    log, run = done.stdout + done.stderr, json.dumps(installation.json("runs", "show", 1))
    assert log.count("*** after") == 2
    assert all(text in log for text in ("KEY=***", "you sent Bearer ***", "refused: ***", "'SCHEDAPP_RUN_ID'"))
    assert f'"nested": ["***"], "length": {len(SECRET.encode())}' in run
    assert "The secret absent is not set" in run
    assert webhook.headers[0]["Authorization"] == "Bearer hunter2-token"

    shown = log + run + installation.cli("export").stdout + installation.cli("audit", "--json").stdout
    files = [*installation.home.glob("schedapp.db*"), *installation.folder.glob("*.log")]
    for text in (shown.encode(), *(file.read_bytes() for file in files)):
        assert b"hunter2" not in text
        assert server_key.encode() not in text


def test_a_hung_receiver_delays_nothing_and_a_kill_loses_no_alert(installation, webhook, mailbox):
    installation.cli("alerts", "set", "hook", "--url-stdin", "--default", input=webhook.url + "?rto=1\n")
    installation.cli("alerts", "set", "mail", "--url-stdin", "--default", "--on", "failed,late", input=mailbox.url)
    installation.deploy("jobs: [{name: job, shell: 'echo last words; exit 3', triggers: {name: t, every: 1s}}]")
    webhook.answering.clear()
    webhook.status = 503
    process = installation.up()
    [message] = eventually(lambda: mailbox.messages)
    assert message["Subject"] == "job/t failed"
    assert all(part in message.get_content() for part in ("status 3", "last words", f"{installation.url}/runs/"))
    eventually(lambda: any(alert["tries"] for alert in installation.json("alerts", "list", "--state", "pending")))
    assert len(installation.json("runs", "list")) > 1

    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "private-path" not in process.log.read_text()
    webhook.status = 200
    webhook.answering.set()
    installation.up()
    assert eventually(webhook.titles, 90) == ["job/t failed"]
    assert len(mailbox.messages) == 1
