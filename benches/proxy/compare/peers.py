"""The rows that put schemagate beside HAProxy and the stock Pulsar Proxy."""

import subprocess
from collections.abc import Callable, Iterator

from compare.measure import Figures, Sample, interleave, peak_mb
from compare.results import PEERS, Result
from compare.stage import HAPROXY, HERE, OURS, STOCK, Relay, Stage, bench, load
from harness.broker import LOGGING
from harness.build import java, java_classpath
from harness.net import HOST, free_port
from harness.process import Process
from kafka.cluster import Cluster
from kafka.gate import Gate

NO_RETENTION = {"retentionTimeInMinutes": 0, "retentionSizeInMB": 0}


def _cpu(measure: str, label: str, found: dict[str, Figures], most: float) -> Result:
    ours, peer = (found[name].cpu_per_message * 1e6 for name in (OURS, HAPROXY))
    bar = (label, ours / peer)
    return Result(
        PEERS, measure, "µs CPU/message", ours, HAPROXY, peer, f"≤ {most}×", ours <= most * peer, bar
    )


def _require_checked(proxy_valid: float, sent: float) -> None:
    if proxy_valid != sent:
        raise RuntimeError(f"{sent:.0f} messages were sent, and {proxy_valid:.0f} checked")


def _java_client(stage: Stage, rate: int, batched: bool) -> tuple[dict[str, Figures], dict[str, Relay]]:
    broker = stage.broker()
    proxy = stage.proxy(pulsar=broker.url)
    relays = {OURS: Relay(proxy.url, proxy.process.popen.pid), HAPROXY: stage.haproxy(broker.url)}
    if batched:
        relays[STOCK] = stage.stock_proxy(broker)
    topic = broker.topic("bench", broker.namespace(retention_policies=NO_RETENTION))
    command = java(java_classpath(HERE / "java"), LOGGING, "Produce", stage.export(), topic)
    client = Process(command, stage.folder() / "log", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stage.stack.enter_context(client)
    sent = dict.fromkeys(relays, 0.0)

    def send(name: str, seconds: float) -> tuple[float, float]:
        client.popen.stdin.write(f"{relays[name].url} {rate} {seconds} {batched}\n".encode())
        client.popen.stdin.flush()
        for line in client.popen.stdout:
            if line.startswith(b"done "):
                messages, size = map(float, line.split()[1:])
                sent[name] += messages
                return messages, size
        raise RuntimeError(f"the Java client has failed:\n{client.log()[-4000:]}")

    def side(name: str) -> Callable[[float], Sample]:
        return lambda seconds: relays[name].measure(lambda: send(name, seconds))

    found = interleave({name: side(name) for name in relays}, stage.effort.rounds, stage.effort.seconds, 2)
    _require_checked(proxy.metric("schemagate_messages_total", result="valid"), sent[OURS])
    return found, relays


def batched(stage: Stage) -> Iterator[Result]:
    """Java client and real broker, 30,000 medium Avro messages a second in 1 ms batches"""
    rate = stage.effort.scaled(30_000)
    found, relays = _java_client(stage, rate, batched=True)
    measure = f"Java client, {rate:,} a second in 1 ms batches"
    yield _cpu(measure, f"Pulsar, {rate:,}/s in batches", found, 1.4)
    ours, stock = (found[name].cpu_per_message * 1e6 for name in (OURS, STOCK))
    yield Result(PEERS, measure, "µs CPU/message", ours, STOCK, stock)
    ours, stock = (peak_mb(relays[name].pid) for name in (OURS, STOCK))
    yield Result(PEERS, "Peak memory under that load", "MB", ours, STOCK, stock, "≤ 0.1×", ours <= stock / 10)


def unbatched(stage: Stage) -> Iterator[Result]:
    """The same at 2,000 a second, with no batches"""
    rate = stage.effort.scaled(2000)
    found, _ = _java_client(stage, rate, batched=False)
    yield _cpu(f"Java client, {rate:,} a second, unbatched", f"Pulsar, {rate:,}/s unbatched", found, 1.1)


def _before_sink(stage: Stage) -> tuple[Relay, dict[str, Relay]]:
    sink = stage.sink()
    return sink, {OURS: stage.ours(sink.url), HAPROXY: stage.haproxy(sink.url)}


def throughput(stage: Stage) -> Iterator[Result]:
    """Full speed into the sink, medium Avro in batches of 100"""
    sides = {name: load(relay, ["--batch", 100]) for name, relay in _before_sink(stage)[1].items()}
    found = interleave(sides, stage.effort.rounds, stage.effort.seconds)
    ours, peer = (1 / found[name].cpu_per_message for name in (OURS, HAPROXY))
    measure, bar = "Full speed, batches of 100", ("Pulsar, full speed", peer / ours)
    yield Result(PEERS, measure, "messages/CPU s", ours, HAPROXY, peer, "≥ 0.5×", ours >= peer / 2, bar)


def consumers(stage: Stage) -> Iterator[Result]:
    """A consumer reading such batches from the sink at full speed"""
    flags = ["--consumers", 1, "--batch", 100, "--rate", 1]
    sides = {name: load(relay, flags, consuming=True) for name, relay in _before_sink(stage)[1].items()}
    found = interleave(sides, stage.effort.rounds, stage.effort.seconds)
    ours, peer = (1e-6 / found[name].cpu_per_byte for name in (OURS, HAPROXY))
    bar = ("Pulsar, consuming", peer / ours)
    yield Result(
        PEERS, "Consumer traffic", "MB/CPU s", ours, HAPROXY, peer, "≥ 0.8×", ours >= 0.8 * peer, bar
    )


def latency(stage: Stage) -> Iterator[Result]:
    """The median latency that a relay adds, at 2,000 unbatched messages a second into the sink"""
    sink, relays = _before_sink(stage)
    flags = ["--batch", 1, "--rate", stage.effort.scaled(2000)]
    sides = {name: load(relay, flags) for name, relay in (relays | {"direct": sink}).items()}
    found = interleave(sides, stage.effort.rounds, stage.effort.seconds / 2)
    ours, peer = (found[name].p50_us - found["direct"].p50_us for name in (OURS, HAPROXY))
    yield Result(
        PEERS, "Added median latency, unbatched", "µs", ours, HAPROXY, peer, "≤ 20 µs more", ours <= peer + 20
    )


def idle(stage: Stage) -> Iterator[Result]:
    """Memory with 10,000 idle producers on 1,000 connections"""
    producers, connections = stage.effort.scaled(10_000), stage.effort.scaled(1000)
    relays = _before_sink(stage)[1]
    for relay in relays.values():
        flags = ["--idle-producers", producers, "--idle-connections", connections]
        bench(relay.url, *flags, "--batch", 1, "--rate", 10, "--duration", "1s")
    ours, peer = (peak_mb(relays[name].pid) for name in (OURS, HAPROXY))
    measure = f"Peak memory, {producers:,} idle producers on {connections:,} connections"
    yield Result(PEERS, measure, "MB", ours, HAPROXY, peer, "< 100 MB", ours < 100)


def kafka(stage: Stage) -> Iterator[Result]:
    """kafka-producer-perf-test and a real broker, 20,000 JSON records a second against a JSON Schema"""
    (schema, lines), relay_port, rate = stage.json_lines(), free_port(), stage.effort.scaled(20_000)
    payloads = stage.folder() / "payloads"
    payloads.write_bytes(lines)
    cluster = stage.stack.enter_context(Cluster(stage.folder(), relay_port=relay_port))
    topic = cluster.topic("bench")
    config = f"""
        [contract.order]
        type = "json-schema"
        file = "{schema}"
        [[topic]]
        match = "*"
        contract = "order"
    """
    proxy = stage.stack.enter_context(Gate(stage.folder(), cluster.address, config=config))
    relays = {
        OURS: Relay(proxy.bootstrap, proxy.process.popen.pid),
        HAPROXY: stage.haproxy(f"{HOST}:{cluster.relay_target}", relay_port),
    }
    sent = dict.fromkeys(relays, 0)

    def send(name: str, seconds: float) -> tuple[float, float]:
        count = max(1, round(rate * seconds))
        flags = ["--topic", topic, "--num-records", count, "--throughput", rate, "--payload-file", payloads]
        cluster.tool("ProducerPerformance", "--bootstrap-server", relays[name].url, *flags)
        sent[name] += count
        return count, count * len(lines) / lines.count(b"\n")

    def side(name: str) -> Callable[[float], Sample]:
        return lambda seconds: relays[name].measure(lambda: send(name, seconds))

    # Each round starts a JVM, so there are fewer and longer ones.
    found = interleave(
        {name: side(name) for name in relays}, (stage.effort.rounds + 1) // 2, 3 * stage.effort.seconds
    )
    _require_checked(proxy.metric("schemagate_messages_total", result="valid"), sent[OURS])
    yield _cpu(f"Kafka, {rate:,} JSON records a second", f"Kafka, {rate:,}/s", found, 1.3)
    ours, peer = (peak_mb(relays[name].pid) for name in (OURS, HAPROXY))
    yield Result(PEERS, "Peak memory under that load", "MB", ours, HAPROXY, peer, "< 30 MB", ours < 30)


ROWS = [batched, unbatched, throughput, consumers, latency, idle, kafka]
