"""Child processes, each with a log file."""

import atexit
import os
import signal
import subprocess
from pathlib import Path

from harness.net import wait_for

started = []
"""Every process of this run, so that a failed test can show their logs."""


class Process:
    """A running command whose output is appended to `log_path`. Leaving its context kills it."""

    def __init__(self, command, log_path, *, env=None, cwd=None, stdin=subprocess.DEVNULL, stdout=None):
        self.log_path = Path(log_path)
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                stdin=stdin,
                stdout=stdout or log,
                stderr=log,
                cwd=cwd,
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            )
        started.append(self)
        atexit.register(self.kill)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self.popen.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_until(self, condition, what, timeout=300):
        """Like `wait_for`, but fails at once, with the log, if the process ends first."""

        def check():
            assert self.running, f"exit code {self.popen.returncode} before {what}:\n{self.log()[-4000:]}"
            return condition()

        return wait_for(check, what, timeout)

    def wait_for_log(self, text, count=1):
        self.wait_until(lambda: self.log().count(text) >= count, f"{text!r} in {self.log_path}", 120)

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=120):
        return self.popen.wait(timeout)

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.popen.kill()
        self.popen.wait()
