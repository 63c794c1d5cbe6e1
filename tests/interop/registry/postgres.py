"""Debian's PostgreSQL, with its data in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.net import HOST, free_port
from harness.process import Process

PASSWORD = "not-in-any-log"


class Postgres:
    def __init__(self, log_path):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        assert installed, "these tests need PostgreSQL: apt-get install postgresql"
        self._programs, self._log_path, self.port = installed[-1], log_path, free_port()
        self.url = f"postgres://gate:{PASSWORD}@{HOST}:{self.port}/postgres"
        # Not under pytest's folder, which only its owner may enter.
        self._folder = Path(tempfile.mkdtemp())
        (self._folder / "password").write_text(PASSWORD)
        self._as_user = []
        if os.geteuid() == 0:
            shutil.chown(self._folder, "nobody")
            self._as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        options = ["--username=gate", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        initdb = self._command("initdb", "--no-sync", "--no-locale", *options, "data")
        subprocess.run(initdb, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        command = self._command("postgres", "-D", "data", "-h", HOST, "-p", self.port, "-k", "")
        self.process = Process(command, self._log_path, cwd=self._folder)
        probe = [self._programs / "pg_isready", "-q", "-h", HOST, "-p", str(self.port)]
        self.process.wait_until(lambda: subprocess.run(probe).returncode == 0, "PostgreSQL")

    def crash(self):
        """Stops with no checkpoint, so that the next start recovers from the log."""
        self.process.signal(signal.SIGQUIT)
        self.process.wait()

    def _command(self, program, *arguments):
        return [*self._as_user, self._programs / program, *arguments]
