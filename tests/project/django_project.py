"""A fresh `startproject` in a scratch folder."""

import subprocess
import sys
from contextlib import suppress

import httpx

from tests.support.installation import Installation, eventually
from tests.support.servers import free_port


class DjangoProject(Installation):
    """`cli` and `start` run `manage.py schedapp`."""

    def __init__(self, folder, name, python=sys.executable, **env):
        super().__init__(folder, SCHEDAPP_DATABASE_URL="", **env)
        self.python_path, self.command = python, [python, "manage.py", "schedapp"]
        subprocess.run([python, "-m", "django", "startproject", name, folder], env=self.env, check=True)

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def manage(self, *arguments, status=0, env=None):
        command = [*self.command[:-1], *arguments]
        done = subprocess.run(command, env=self.env | (env or {}), cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def start_python(self, *arguments):
        self.command, ours = [self.python_path], self.command
        try:
            return self.start(*arguments)
        finally:
            self.command = ours

    def runserver(self):
        port = free_port()
        self.wait_for_pages(self.start_python("manage.py", "runserver", "--noreload", f"127.0.0.1:{port}"), port)

    def wait_for_pages(self, server, port):
        self.url = f"http://127.0.0.1:{port}"

        def is_healthy():
            assert server.poll() is None, server.log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/schedules/healthz", trust_env=False, timeout=60).status_code == 200

        eventually(is_healthy, 90)
