"""The real `schemagate` binary."""

import os
import re
import signal
import subprocess
from pathlib import Path

import requests

from harness.net import HOST, free_port, wait_for
from harness.process import Process

_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_ALARMING = re.compile(r"\bERROR\b|panicked at")


def schemagate(*arguments, **options):
    """Runs a command of the binary to its end. `options` go to `subprocess.run`."""
    command = [os.environ["SCHEMAGATE_BIN"], *map(str, arguments)]
    return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 300} | options)


class Proxy:
    """`schemagate run`, on free ports. Leaving its context fails if it crashed or logged an error.

    `pulsar` and `kafka` are brokers' addresses, and each brings a listener. `config` is the text of a
    configuration file in `folder`, and `files` maps names to the text of files beside it. An ERROR line is
    tolerated if it matches a pattern in `expected_errors`.
    """

    def __init__(
        self, folder, *flags, pulsar=None, kafka=None, config=None, files=None, env=None, ready=True
    ):
        self.folder = Path(folder)
        self.port, self.kafka_port, self.admin_port = free_port(), free_port(), free_port()
        self.url = f"pulsar://{HOST}:{self.port}"
        self.tls_url = f"pulsar+ssl://{HOST}:{self.port}"
        self.kafka_address = f"{HOST}:{self.kafka_port}"
        self.admin_url = f"http://{HOST}:{self.admin_port}"
        self.expected_errors = []
        self._env = {"NO_COLOR": "1", "SCHEMAGATE_DATA_DIR": self.folder / "data"} | (env or {})
        self._flags = ["--admin", f"{HOST}:{self.admin_port}", *flags]
        if pulsar:
            self._flags += ["--pulsar", pulsar, "--listen", f"{HOST}:{self.port}"]
        if kafka:
            self._flags += ["--kafka", kafka, "--kafka-listen", self.kafka_address]
        if config is not None:
            self._flags += ["--config", self.folder / "schemagate.toml"]
        self._write(config, files)
        self.start(ready)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def start(self, ready=True):
        """Starts the process (again, on the same ports), and waits for `/ready`, or else for `/live`."""
        command = [os.environ["SCHEMAGATE_BIN"], "run", *self._flags]
        self.process = Process(command, self.folder / "schemagate.log", env=self._env, cwd=self.folder)
        self._ended_on_purpose = False
        path = "/ready" if ready else "/live"
        self.process.wait_until(lambda: self.get(path).ok, f"the proxy's {path}", 120)

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self._ended_on_purpose = True
        return self.process.stop()

    def kill(self):
        self._ended_on_purpose = True
        self.process.kill()

    def reload(self, config=None, files=None):
        """Rewrites the files and sends SIGHUP. The caller waits for the effect."""
        self._write(config, files)
        self.process.signal(signal.SIGHUP)

    def close(self):
        crashed = not self.process.running and not self._ended_on_purpose
        self.kill()
        assert not crashed, (
            f"the proxy ended with code {self.process.popen.returncode}:\n{self.log()[-4000:]}"
        )
        unexpected = [
            line
            for line in self.log().splitlines()
            if _ALARMING.search(line) and not any(re.search(known, line) for known in self.expected_errors)
        ]
        assert not unexpected, "the proxy logged:\n" + "\n".join(unexpected[:20])

    def log(self):
        return self.process.log()

    def wait_for_log(self, text, count=1):
        self.process.wait_for_log(text, count)

    def get(self, path, **options):
        return requests.get(self.admin_url + path, timeout=60, **options)

    def metric(self, name, **labels):
        """The sum of the series of `name` that have these labels: 0 if there are none."""
        return sum(
            float(value)
            for found, label_text, value in _SAMPLE.findall(self.get("/metrics").text)
            if found == name and labels.items() <= dict(_LABEL.findall(label_text)).items()
        )

    def wait_for_metric(self, name, at_least, **labels):
        wait_for(lambda: self.metric(name, **labels) >= at_least, f"{name}{labels} to reach {at_least}")

    def _write(self, config, files):
        self.folder.mkdir(parents=True, exist_ok=True)
        files = (files or {}) | ({} if config is None else {"schemagate.toml": config})
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
