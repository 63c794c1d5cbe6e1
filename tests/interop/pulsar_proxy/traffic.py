"""Messages to send, and checks of what a topic holds afterwards."""

import io
import itertools
import json
import random
import threading
import uuid
from dataclasses import dataclass

import fastavro
import pulsar
import pytest

from harness.net import wait_for

ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "orderId", "type": "string"},
        {"name": "amount", "type": "double"},
        {"name": "items", "type": {"type": "array", "items": "string"}},
    ],
}
ORDER_WITHOUT_AMOUNT = ORDER | {"fields": [ORDER["fields"][0], ORDER["fields"][2]]}
ORDER_WITH_COUPON = ORDER | {
    "fields": [*ORDER["fields"], {"name": "coupon", "type": ["null", "string"], "default": None}]
}
GARBAGE = b"\xff\xff\xff"
"""Invalid under every schema that these tests use."""

REFUSAL = {
    "java": "NotAllowedException: SchemaValidationError",
    "python": "ChecksumError",
    "node": "ChecksumError",
    "go": "SchemaValidationError",
    "old-go": "SchemaValidationError",
    "rust": "SchemaValidationError",
}
"""What each client's user finds in the error of a refused send."""

FAILS_ALL_PENDING = ("go", "old-go")
"""These clients cannot fail one send alone."""

_numbers = itertools.count()


class Message:
    """A message with a number of its own. Without `data`, the client's serializer writes a correct object."""

    def __init__(self, data=None, *, valid=True, **options):
        self.n, self.data, self.valid, self.options = next(_numbers), data, valid, options

    def fields(self):
        return {"n": self.n} | self.options | ({} if self.data is None else {"data": self.data})

    def __repr__(self):
        return f"<{'valid' if self.valid else 'invalid'} {self.n}>"


def slow(*values):
    """Parameters that only `--all` runs."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def avro(definition, record):
    written = io.BytesIO()
    fastavro.schemaless_writer(written, definition, record)
    return written.getvalue()


def declared(definition, kind="AVRO"):
    """A driver's `schema` option."""
    return {"type": kind, "definition": json.dumps(definition)}


def order(*, valid=True, size=0, **options):
    """An Avro order, of at least `size` bytes that compress by half. An invalid one lacks its amount."""
    # With longer items, the bytes of an order without its amount can happen to be a well-formed order.
    record = {
        "orderId": "o-" + random.Random(size).randbytes(size // 2).hex(),
        "amount": 9.5,
        "items": ["fig"],
    }
    return Message(avro(ORDER if valid else ORDER_WITHOUT_AMOUNT, record), valid=valid, **options)


def garbage(**options):
    return Message(GARBAGE, valid=False, **options)


def orders(count, *, invalid_at=(), **options):
    return [order(valid=index not in invalid_at, **options) for index in range(count)]


def order_topic(broker, namespace="public/default"):
    topic = broker.topic("orders", namespace)
    broker.upload_schema(topic, "AVRO", ORDER)
    return topic


def stored(broker, topic):
    """What the topic holds, read straight from the broker.

    It reads up to a marker of its own, so that nothing which arrived earlier can be missed.
    """
    marker = uuid.uuid4().hex
    producer = broker.client.create_producer(topic, send_timeout_millis=120_000)
    producer.send(b"", properties={"marker": marker})
    producer.close()
    reader = broker.client.create_reader(topic, pulsar.MessageId.earliest)
    messages = []
    while (message := reader.read_next(120_000)).properties().get("marker") != marker:
        if "marker" not in message.properties():
            messages.append(message)
    reader.close()
    return messages


def numbers(messages):
    """The numbers of messages, whether ours or a client's."""
    return [each.n if isinstance(each, Message) else int(each.properties()["n"]) for each in messages]


def acknowledged(producer):
    return [outcome.message for outcome in producer.history if outcome.error is None]


def assert_holds(broker, topic, expected):
    """The topic holds these messages and no others: once, in order, and byte for byte."""
    found = stored(broker, topic)
    assert numbers(found) == numbers(expected)
    changed = [
        sent for sent, kept in zip(expected, found, strict=True) if sent.data not in (None, kept.data())
    ]
    assert not changed


def assert_exact(broker, producer):
    """Each invalid send failed, and the topic holds exactly what was acknowledged."""
    assert all(message.valid for message in acknowledged(producer))
    assert_holds(broker, producer.topic, acknowledged(producer))


def assert_nothing_lost(broker, producer, *, once, found=None):
    """The promise that holds through faults, when a send that failed may be stored all the same."""
    found = found or numbers(stored(broker, producer.topic))
    valid = {outcome.message.n for outcome in producer.history if outcome.message.valid}
    assert not set(found) - valid, "invalid messages are stored"
    lost = sorted(set(numbers(acknowledged(producer))) - set(found))
    assert not lost, (
        f"{producer.driver.name} lost {len(lost)} messages, from {lost[0]} to {lost[-1]}; kept {len(found)}"
    )
    assert (found if once else list(dict.fromkeys(found))) == sorted(set(found))


def assert_diverted(broker, producers, quarantine):
    """Through faults, each acknowledged message is in its topic, once, or if invalid in the quarantine."""
    kept = set(numbers(stored(broker, quarantine)))
    for producer in producers:
        valid = [outcome for outcome in producer.history if outcome.message.valid]
        assert {message.n for message in acknowledged(producer) if not message.valid} <= kept
        assert not kept & {outcome.message.n for outcome in valid}
        producer.history = valid
        assert_nothing_lost(broker, producer, once=True)


def assert_verdicts(producer, *messages, window=1):
    """Sends the messages: the valid ones succeed, and the others fail as that client shows a refusal."""
    for message, error in zip(messages, producer.send(*messages, window=window), strict=True):
        if message.valid:
            assert error is None, f"{message} failed"
        else:
            assert REFUSAL[producer.driver.name] in (error or ""), f"{message} got {error!r}"


@dataclass
class Load:
    """Keeps producers sending rounds of orders, every other one with invalid orders mixed in."""

    producers: list
    size: int = 0

    def __enter__(self):
        self._ending = threading.Event()
        self._failures = []
        self._threads = [threading.Thread(target=self._run, args=(each,)) for each in self.producers]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._ending.set()
        for producer, thread in zip(self.producers, self._threads, strict=True):
            if failure:
                producer.driver.kill()
            thread.join()
        if self._failures and not failure:
            raise self._failures[0]

    def wait_for_progress(self):
        """Waits until each producer has had both kinds of verdict on messages made after this call."""
        start = next(_numbers)

        def progressed(producer):
            recent = [outcome for outcome in producer.history[-400:] if outcome.message.n > start]
            return any(not each.message.valid for each in recent) and any(not each.error for each in recent)

        def all_progressed():
            if self._failures:
                raise self._failures[0]
            return all(map(progressed, self.producers))

        wait_for(all_progressed, "every producer to go on", timeout=200)

    def _run(self, producer):
        try:
            for invalid_at in itertools.cycle([(), (17, 80)]):
                if self._ending.is_set():
                    return
                producer.send(*orders(100, invalid_at=invalid_at, size=self.size), window=30)
        except Exception as error:
            self._failures.append(error)
