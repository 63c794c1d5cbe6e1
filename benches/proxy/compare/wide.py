"""The rows that time everything else that users call."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from compare.measure import Sample, interleave
from compare.results import WIDE, Result
from compare.stage import HAPROXY, OURS, Relay, Stage, bench, load
from harness.certs import Authority
from harness.proxy import Proxy, schemagate

BASELINE = "plain"
CONFIG = """
[[topic]]
match = "audit"
mode = "audit"

[[topic]]
match = "divert"
mode = "divert"
quarantine = "rejected"

[[topic]]
match = "rules"
rules = ["this.amount > 0.0"]
"""


def _orders(megabytes: float) -> str:
    return f"--sample large --items {round(megabytes * 2050)} --batch 1"


CASES = {
    "small": ("Small Avro", "--sample small"),
    "large": ("Large Avro, in batches of 4", "--sample large --batch 4"),
    "protobuf": ("Protobuf", "--encoding protobuf"),
    "json": ("Pulsar JSON", "--encoding json"),
    "json-schema": ("JSON Schema", "--encoding json-schema"),
    "single": ("No batches", "--batch 1"),
    **{
        codec: (f"Compressed with {codec}", f"--codec {codec}") for codec in ("lz4", "zlib", "zstd", "snappy")
    },
    "chunks": ("12 MB messages, in chunks", _orders(12)),
    "tls": ("TLS from the client", ""),
    "invalid": ("Every message invalid", "--invalid 100%"),
    "audit": ("`audit`, 1% invalid", "--topic audit --mode audit --invalid 1%"),
    "divert": ("`divert`, 1% invalid", "--topic divert --mode divert --invalid 1%"),
    "rules": ("A rule that compares a field", "--topic rules"),
    "topics": ("1,000 topics, each with its own schema", "--topics 1000"),
    "connections": ("16 connections", "--connections 16"),
}
"""Each departs from medium Avro in batches of 100, at full speed into the sink."""


def workloads(stage: Stage, names: list[str]) -> Iterator[Result]:
    sink = stage.sink()
    relay = stage.ours(sink.url, CONFIG)
    sides = {BASELINE: load(relay, [])} | {name: load(relay, CASES[name][1].split()) for name in names}
    if "tls" in names:
        authority = Authority(stage.folder())
        cert, key = authority.issue("proxy")
        secure = stage.ours(sink.url, f'[pulsar.tls]\ncert_file = "{cert}"\nkey_file = "{key}"')
        secure.url = secure.url.replace("pulsar:", "pulsar+ssl:")
        sides["tls"] = load(secure, ["--ca-file", authority.cert])
    found = interleave(sides, (stage.effort.rounds + 1) // 2, stage.effort.seconds / 2)
    speeds = {name: 1e-6 / figures.cpu_per_byte for name, figures in found.items()}
    for name in names:
        yield Result(WIDE, CASES[name][0], "MB/CPU s", speeds[name], BASELINE, speeds[BASELINE])


def cold(stage: Stage) -> Iterator[Result]:
    """A new proxy's first message to each of 1,000 topics with schemas of their own"""
    sink, topics = stage.sink(), stage.effort.scaled(1000)
    flags = ["--topics", topics, "--count", topics, "--batch", 1]
    bench(sink.url, *flags)
    times = []
    for _ in range(stage.effort.rounds):
        with closing(Proxy(stage.folder(), pulsar=sink.url)) as proxy:
            reports = [bench(proxy.url, *flags, "--schemaless") for _ in ("cold", "warm")]
        times.append([1000 * (report["setup_seconds"] + report["seconds"]) for report in reports])
    first, again = map(statistics.median, zip(*times, strict=True))
    yield Result(
        WIDE,
        f"Cold cache: a producer and a message for each of {topics:,} topics",
        "ms",
        first,
        "warm",
        again,
    )


def neighbour(stage: Stage) -> Iterator[Result]:
    """The latency of small messages while another connection sends 5 MB ones"""
    sink = stage.sink()
    large = stage.export(*_orders(5).split()[:-2])
    heavy = [
        "--schema",
        large / "schema.avsc",
        "--payloads",
        large / "valid/0000",
        "--batch",
        1,
        "--rate",
        10,
    ]

    def side(relay: Relay) -> Callable[[float], Sample]:
        def both(seconds: float) -> Sample:
            with ThreadPoolExecutor() as pool:
                other = pool.submit(bench, relay.url, *heavy, "--duration", f"{seconds * 1000:.0f}ms")
                sample = load(relay, ["--sample", "small", "--batch", 1, "--rate", 2000])(seconds)
                other.result()
            return sample

        return both

    sides = {OURS: side(stage.ours(sink.url)), HAPROXY: side(stage.haproxy(sink.url))}
    found = interleave(sides, (stage.effort.rounds + 1) // 2, stage.effort.seconds)
    measure = "p99 latency of small messages, beside ten of 5 MB a second"
    yield Result(WIDE, measure, "µs", found[OURS].p99_us, HAPROXY, found[HAPROXY].p99_us)


def cores(stage: Stage) -> Iterator[Result]:
    """How many cores the proxy keeps busy, under a load that costs it far more than its client"""
    side = load(stage.ours(stage.sink().url), ["--codec", "zlib", "--connections", 16])
    busy = interleave({OURS: side}, stage.effort.rounds, stage.effort.seconds)[OURS].cores
    yield Result(
        WIDE, "Cores in use, with zlib on 16 connections", "cores", busy, "all", len(os.sched_getaffinity(0))
    )


def _timed(*arguments: object) -> tuple[Any, float, float]:
    """Runs a command, which must succeed: its outcome, and its seconds by the clock and on a core."""
    before, start = os.times(), time.monotonic()
    done = schemagate(*arguments, check=True)
    after, seconds = os.times(), time.monotonic() - start
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return done, seconds, max(cpu, 0.01)


def validate(stage: Stage) -> Iterator[Result]:
    """`validate --lines` on a gigabyte of medium JSON"""
    (schema, lines), file = stage.json_lines(), stage.folder() / "lines"
    with file.open("wb") as output:
        while output.tell() < stage.effort.scaled(10**9):
            output.write(lines)
    _, seconds, _ = _timed("validate", "--schema", schema, "--lines", file)
    megabytes = file.stat().st_size / 1e6
    yield Result(
        WIDE, f"`validate --lines` on {megabytes:,.0f} MB, against a JSON Schema", "MB/s", megabytes / seconds
    )


def scan(stage: Stage) -> Iterator[Result]:
    """`scan` of 500,000 medium Avro messages on a real broker"""
    broker = stage.broker()
    topic = broker.topic("scan")
    count = bench(broker.url, "--topic", topic, "--count", stage.effort.scaled(500_000))["messages"]
    done, seconds, cpu = _timed("scan", topic, "--pulsar", broker.url, "--output", "json")
    if json.loads(done.stdout)["valid"] != count:
        raise RuntimeError(f"{count} messages were stored, and the scan says {done.stdout}")
    yield Result(WIDE, f"`scan` of {count:,} messages on a real broker", "messages/s", count / seconds)
    yield Result(WIDE, "The same, by its own CPU time", "messages/CPU s", count / cpu)


ROWS = [cold, neighbour, cores, validate, scan]
