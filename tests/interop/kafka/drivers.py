"""The Java client, librdkafka and franz-go, behind one call.

A driver reads one JSON request a line, makes a producer for it, and answers with one line. The request has
`bootstrap`, `compression`, `idempotent` (franz-go always is), `transaction` (an id), `scram` (a name and a
password), `pauseMs` between sends, and `rounds`: lists of `{topic, partition, value}`, each sent without
waiting and then awaited, in a transaction of its own if there is an id. The reply has `errors`, with a text
or null for each record, and `commits`, with the same for each transaction.
"""

import base64
import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException, Producer

from harness.broker import LOGGING
from harness.build import go_binary, java, java_classpath
from harness.process import Process

CLIENTS = ["java", "python", "go"]
_HERE = Path(__file__).parent
COMMANDS = {
    "java": lambda: java(java_classpath(_HERE / "java"), LOGGING, "Driver", heap="256m"),
    "go": lambda: [go_binary(_HERE / "go")],
}


class Record(NamedTuple):
    topic: str
    value: bytes
    partition: int = 0


class Sent(NamedTuple):
    records: list
    errors: list
    commits: list

    def acknowledged(self, topic, partition=0):
        pairs = zip(self.records, self.errors, strict=True)
        return [one.value for one, error in pairs if not error and one == (topic, one.value, partition)]


class Drivers:
    def __init__(self, folder):
        self._folder = folder
        self._processes = {}

    def produce(self, client, bootstrap, *rounds, **options):
        defaults = {
            "compression": "none",
            "idempotent": True,
            "transaction": None,
            "scram": None,
            "pauseMs": 0,
        }
        request = defaults | options | {"bootstrap": bootstrap, "rounds": rounds}
        reply = _with_librdkafka(request) if client == "python" else self._call(client, request)
        return Sent([record for one in rounds for record in one], reply["errors"], reply["commits"])

    def close(self):
        for process in self._processes.values():
            process.kill()

    def _call(self, client, request):
        if client not in self._processes or not self._processes[client].running:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._processes[client] = Process(COMMANDS[client](), self._folder / f"{client}.log", **pipes)
        process = self._processes[client]
        rounds = [[record._asdict() for record in one] for one in request["rounds"]]
        line = json.dumps(request | {"rounds": rounds}, default=lambda raw: base64.b64encode(raw).decode())
        process.popen.stdin.write(line.encode() + b"\n")
        process.popen.stdin.flush()
        reply = process.popen.stdout.readline()
        assert reply, f"the {client} driver ended:\n{process.log()[-3000:]}"
        return json.loads(reply)


def login(user, password, mechanism="SCRAM-SHA-256"):
    """librdkafka's settings for SASL."""
    names = {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": password}
    return {"security.protocol": "SASL_PLAINTEXT"} | names


def send(producer, messages, pause=0):
    """Sends each dict of `produce`'s arguments, and gives the error of each, or None."""
    errors = ["no report"] * len(messages)
    for index, message in enumerate(messages):

        def delivered(error, _message, index=index):
            errors[index] = error and error.name()

        try:
            producer.produce(**message, on_delivery=delivered)
        except KafkaException as error:
            errors[index] = error.args[0].name()
        time.sleep(pause)
    assert producer.flush(180) == 0
    return errors


def _with_librdkafka(request):
    transactional = request["transaction"]
    settings = {
        "bootstrap.servers": request["bootstrap"],
        "client.id": "python",
        "compression.type": request["compression"],
        "enable.idempotence": request["idempotent"],
        "batch.num.messages": 3,
        "linger.ms": 1,
        "reconnect.backoff.max.ms": 500,
    }
    settings |= {"transactional.id": transactional} if transactional else {}
    producer = Producer(settings | (login(*request["scram"]) if request["scram"] else {}))
    # Otherwise a producer that has just started finds its topics only at its next scan, a second later.
    for topic in {record.topic for one in request["rounds"] for record in one}:
        producer.list_topics(topic, timeout=120)
    reply = {"errors": [], "commits": []}
    if transactional:
        producer.init_transactions(120)
    for one in request["rounds"]:
        if transactional:
            producer.begin_transaction()
        reply["errors"] += send(producer, [record._asdict() for record in one], request["pauseMs"] / 1000)
        if transactional:
            reply["commits"].append(_commit(producer))
    return reply


def _commit(producer):
    try:
        return producer.commit_transaction(120)
    except KafkaException as error:
        producer.abort_transaction(120)
        return str(error)
