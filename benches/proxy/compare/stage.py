"""The servers and relays of one row, all on loopback, and the load client."""

import json
import os
import re
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from compare.measure import Effort, Sample, cpu_seconds
from harness.broker import LOGGING, Broker, Standalone, write_properties
from harness.build import java, maven_jars
from harness.net import HOST, accepts, free_port
from harness.process import Process
from harness.proxy import Proxy, schemagate

HERE = Path(__file__).resolve().parent.parent
OURS, HAPROXY, STOCK = "schemagate", "HAProxy", "Pulsar Proxy"


@dataclass
class Relay:
    """What stands between a client and a broker."""

    url: str
    pid: int
    carried: Callable[[], float] | None = None
    """The bytes that it has passed on, to show that no client has found a way round it."""

    def measure(self, work: Callable[[], tuple[float, float]]) -> Sample:
        """`work` gives the messages and the bytes that it has moved."""
        carried = self.carried() if self.carried else 0
        cpu, start = cpu_seconds(self.pid), time.monotonic()
        messages, size = work()
        sample = Sample(cpu_seconds(self.pid) - cpu, messages, size, time.monotonic() - start)
        if self.carried and self.carried() - carried < size / 2:
            raise RuntimeError(f"the traffic has gone round {self.url}")
        return sample


def bench(url: str, *flags: object) -> dict[str, Any]:
    """The report of `schemagate bench`. A wrong verdict is an error."""
    done = schemagate("bench", url, "--output", "json", *flags)
    if done.returncode != 0:
        raise RuntimeError(f"schemagate bench {' '.join(map(str, flags))}:\n{done.stdout}{done.stderr}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def load(relay: Relay, flags: Sequence[object], consuming: bool = False) -> Callable[[float], Sample]:
    """A side that runs the load client through `relay`."""

    def side(seconds: float) -> Sample:
        report: dict[str, Any] = {}

        def work() -> tuple[float, float]:
            report.update(bench(relay.url, "--duration", f"{seconds * 1000:.0f}ms", *flags))
            if consuming:
                return report["consumed"], report["consumed_bytes"]
            return report["messages"], report["messages"] * report["mean_message_bytes"]

        sample, latency = relay.measure(work), report["latency_us"]
        return Sample(
            sample.cpu, sample.messages, sample.size, report["seconds"], latency["p50"], latency["p99"]
        )

    return side


class Stage:
    """Whatever is started here is stopped when `stack` unwinds."""

    def __init__(self, effort: Effort, folder: Path, stack: ExitStack) -> None:
        self.effort, self.stack, self._folder = effort, stack, folder

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self._folder))

    def start(self, command: Sequence[object], port: int) -> int:
        """Returns the process's id once it listens."""
        folder = self.folder()
        process = self.stack.enter_context(Process(command, folder / "log", cwd=folder))
        process.wait_until(lambda: accepts(port), f"{command[0]} to listen")
        return int(process.popen.pid)

    def export(self, *flags: str) -> Path:
        """A folder with the load client's schema and messages."""
        folder = self.folder()
        schemagate("bench", "--export", folder, *flags, check=True)
        return folder

    def json_lines(self) -> tuple[Path, bytes]:
        """The medium sample's JSON Schema, and its messages, one a line."""
        folder = self.export("--encoding", "json-schema")
        lines = b"".join(file.read_bytes() + b"\n" for file in sorted((folder / "valid").iterdir()))
        return folder / "schema.json", lines

    def sink(self) -> Relay:
        port = free_port()
        pid = self.start([os.environ["SCHEMAGATE_BIN"], "bench", "--sink", f"{HOST}:{port}"], port)
        return Relay(f"pulsar://{HOST}:{port}", pid)

    def broker(self) -> Any:
        running = os.environ.get("SCHEMAGATE_BROKER")
        return self.stack.enter_context(Broker(*running.split(",")) if running else Standalone(self.folder()))

    def proxy(self, **options: object) -> Any:
        return self.stack.enter_context(Proxy(self.folder(), **options))

    def ours(self, broker_url: str, config: str | None = None) -> Relay:
        proxy = self.proxy(pulsar=broker_url, config=config)
        return Relay(proxy.url, proxy.process.popen.pid)

    def haproxy(self, target: str, port: int | None = None) -> Relay:
        """In TCP mode, with its default threads and buffers. `target` is a URL or an address."""
        port, stats_port, config = port or free_port(), free_port(), self.folder() / "haproxy.cfg"
        scheme, separator, address = target.rpartition("://")
        config.write_text(
            f"""
            global
                maxconn 2000
                stats socket {HOST}:{stats_port}
            listen relay
                mode tcp
                bind {HOST}:{port}
                timeout connect 10s
                timeout client 10m
                timeout server 10m
                server broker {address}
        """.rstrip(" ")
        )

        def carried() -> float:
            with socket.create_connection((HOST, stats_port)) as stats:
                stats.sendall(b"show info\n")
                return float(re.findall(r"TotalBytesOut: (\d+)", stats.makefile().read())[0])

        return Relay(
            f"{scheme}{separator}{HOST}:{port}", self.start(["haproxy", "-f", config], port), carried
        )

    def stock_proxy(self, broker: Any) -> Relay:
        port = free_port()
        settings = {
            "brokerServiceURL": broker.url,
            "brokerWebServiceURL": broker.admin_url,
            "clusterName": "standalone",
            "bindAddress": HOST,
            "advertisedAddress": HOST,
            "servicePort": port,
            "webServicePort": free_port(),
            "brokerProxyAllowedTargetPorts": "*",
        }
        config = write_properties(self.folder() / "proxy.conf", settings)
        main = "org.apache.pulsar.proxy.server.ProxyServiceStarter"
        command = java(f"{maven_jars(HERE / 'pulsar-proxy.xml')}/*", LOGGING, main, "--config", config)
        return Relay(f"pulsar://{HOST}:{port}", self.start(command, port))
