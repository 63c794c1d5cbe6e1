"""Official clients, each in a process of its own. ../drivers/README.md has the protocol."""

import base64
import contextlib
import json
import os
import select
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.process import Process

from .builds import COMMANDS

_PATIENCE_SECONDS = 180


class ClientError(Exception):
    """The client could not connect, or could not create a producer or a consumer."""


class Driver:
    """One client library's process, which is started again if a test leaves it dead."""

    def __init__(self, name, folder):
        self.name = name
        self._log_path = folder / f"{name}.log"
        self._process = None
        self._connected = False

    def connect(self, url, **options):
        if self._process and self._process.running:
            # An earlier client may close its connections in the background.
            self._earlier_descriptors = self._descriptors()
        else:
            self._earlier_descriptors = set()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = Process(COMMANDS[self.name](), self._log_path, **pipes)
        self._log_start = len(self._process.log())
        self.call("connect", url=url, **options)
        self._connected = True
        return self

    def disconnect(self):
        connected, self._connected = self._connected, False
        if connected and self._process.running:
            self.call("disconnect")

    def producer(self, topic, **options):
        options = {"sendTimeoutMs": 120_000, "batchDelayMs": 10} | options
        return Producer(self, topic, self.call("producer", topic=topic, **options)["producer"])

    def consume(self, kind, topic, count=0):
        return self.call("consume", kind=kind, topic=topic, count=count)["numbers"]

    def log(self):
        """What the client has logged since it connected."""
        return self._process.log()[self._log_start :]

    def peer_ports(self):
        """The remote ports of the client's TCP connections. Clients keep idle ones for a minute or more."""
        process = Path(f"/proc/{self._process.popen.pid}")
        sockets = self._descriptors() - self._earlier_descriptors
        tables = [table for name in ("tcp", "tcp6") if (table := process / "net" / name).exists()]
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        return {int(row[2].rpartition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in sockets}

    def call(self, op, **fields):
        pipes = self._process.popen
        pipes.stdin.write(json.dumps({"op": op, **fields}, default=_to_json).encode() + b"\n")
        pipes.stdin.flush()
        try:
            watch = select.poll()
            watch.register(pipes.stdout, select.POLLIN)
            answered = watch.poll(_PATIENCE_SECONDS * 1000)
            assert answered, f"the {self.name} client hangs in `{op}`"
        except BaseException:
            # A late reply would be taken for the next request's.
            self.kill()
            raise
        line = pipes.stdout.readline()
        assert line, f"the {self.name} client ended with code {self._process.wait()} in `{op}`"
        reply = json.loads(line)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply

    def kill(self):
        if self._process:
            self._process.kill()

    def _descriptors(self):
        """What the process has open, such as `socket:[7]`."""
        targets = set()
        for link in Path(f"/proc/{self._process.popen.pid}/fd").iterdir():
            # It may have been closed since the listing.
            with contextlib.suppress(FileNotFoundError):
                targets.add(os.readlink(link))
        return targets

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()


@dataclass
class Outcome:
    """What a producer heard of one message."""

    message: object
    error: str | None


class Producer:
    """A live producer. `history` holds the outcome of every send so far."""

    def __init__(self, driver, topic, index):
        self.driver, self.topic, self._index = driver, topic, index
        self.history = []

    def send(self, *messages, window=1):
        """Sends with at most `window` in flight, and returns each message's error or None."""
        return self._send(messages, window=window)["errors"]

    def send_in_transaction(self, *messages, wait):
        """Sends and commits, with or without waiting for the receipts first; returns the commit's error."""
        return self._send(messages, window=1000, transaction="wait" if wait else "hurry")["commit"]

    def _send(self, messages, **options):
        reply = self.driver.call("send", producer=self._index, messages=messages, **options)
        self.history += [Outcome(*pair) for pair in zip(messages, reply["errors"], strict=True)]
        return reply


def _to_json(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.fields() if hasattr(value, "fields") else str(value)
