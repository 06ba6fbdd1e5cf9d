"""Makes sure that no job outlives its worker, even one that is killed outright.

Run as a script, this reads sessions from its standard input (a negative one is forgotten), and kills them all when
that closes. A session may be followed by a command, as JSON, that removes what killing it would leave behind.
"""

import os
import sys

_SIGKILL = 9  # Importing the signal module would double this process's memory.


class Keeper:
    def __init__(self) -> None:
        self._sessions: dict[int, bytes] = {}
        self._start()

    def keep(self, session: int, removal: bytes = b"") -> None:
        self._sessions[session] = removal
        self._tell(session, removal)

    def forget(self, session: int) -> None:
        self._sessions.pop(session, None)
        self._tell(-session)

    def close(self) -> None:
        self._process.communicate()

    def _start(self) -> None:
        import subprocess

        command = [sys.executable, "-I", "-S", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        for session, removal in self._sessions.items():
            self._tell(session, removal)

    def _tell(self, number: int, removal: bytes = b"") -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(b"%d %s\n" % (number, removal))
        except BrokenPipeError:
            self.close()
            self._start()


def members_of(sessions: set[int]) -> dict[int, int]:
    """The session of each process that is in one of these.

    A job's session is wider than its process group: `timeout` and shells with job control start groups of their own.
    """
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]  # noqa: PTH208
    else:
        import subprocess

        pids = list(map(int, subprocess.check_output(["/bin/ps", "-axo", "pid="]).split()))
    members = {}
    for pid in pids:
        try:
            if (session := os.getsid(pid)) in sessions:
                members[pid] = session
        except OSError:
            continue
    return members


def _watch() -> None:
    sessions = {}
    for line in sys.stdin.buffer:
        number, _, removal = line.strip().partition(b" ")
        if int(number) > 0:
            sessions[int(number)] = removal
        else:
            sessions.pop(-int(number), None)
    for session in sessions:
        _kill(-session)
    for pid in members_of(set(sessions)):
        _kill(pid)
    for removal in filter(None, sessions.values()):
        import json
        import subprocess

        subprocess.run(json.loads(removal), capture_output=True)


def _kill(target: int) -> None:
    try:
        os.kill(target, _SIGKILL)
    except OSError:
        return


if __name__ == "__main__":
    _watch()
