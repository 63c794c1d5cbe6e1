"""Modes, the quarantine, contracts and rules."""

import json

import pytest
from confluent_kafka import Producer

from harness.net import wait_for

from .drivers import CLIENTS, Record, send
from .gate import ORDER, assert_promises_kept


def rule(mode, quarantine):
    return f'[[topic]]\nmatch = "t.*"\nmode = "{mode}"\nquarantine = "{quarantine}"\n'


def invalid(records):
    return [record.value for record in records if b"lots" in record.value]


def test_the_quarantine_keeps_a_refused_record_whole(kafka, start_gate):
    quarantine = kafka.topic("rejected")
    gate = start_gate(kafka.address, config=rule("enforce", quarantine))
    [record] = gate.orders(kafka.topic()).bad()
    headers = [("trace", b"7"), ("schemagate.topic", b"forged")]
    message = record._asdict() | {"key": b"k", "headers": headers}
    assert send(Producer({"bootstrap.servers": gate.bootstrap}), [message]) == ["INVALID_RECORD"]
    [copy] = wait_for(lambda: kafka.read(quarantine), "the copy")
    assert (copy.key(), copy.value()) == (b"k", record.value)
    expected = {
        "trace": b"7",
        "schemagate.original.schemagate.topic": b"forged",
        "schemagate.topic": record.topic.encode(),
        "schemagate.partition": b"0",
        "schemagate.path": b"amount",
        "schemagate.mode": b"enforce",
    }
    assert expected.items() <= dict(copy.headers()).items()


def test_audit_stores_everything_and_reports_from_the_first_record(kafka, start_gate, produce):
    quarantine = kafka.topic("rejected")
    gate = start_gate(kafka.address, config=rule("audit", quarantine))
    orders = gate.orders(kafka.topic())
    records = orders.mixed(100)
    assert not any(produce("go", gate.bootstrap, records, pauseMs=1).errors)
    assert kafka.values(orders.topic) == [record.value for record in records]
    wait_for(lambda: sorted(kafka.values(quarantine)) == sorted(invalid(records)), "the copies")
    wait_for(lambda: gate.count(orders.topic, "valid") == 100 - len(invalid(records)), "the count")


@pytest.mark.parametrize(
    ("client", "compression"),
    [("java", "none"), ("java", "snappy"), ("java", "gzip"), ("python", "lz4"), ("python", "zstd")],
)
def test_divert_stores_the_rest_of_each_batch(client, compression, kafka, start_gate, produce):
    quarantine = kafka.topic("rejected")
    gate = start_gate(kafka.address, config=rule("divert", quarantine))
    orders = gate.orders(kafka.topic())
    rounds = [orders.bad(), orders.mixed(60)]
    sent = produce(client, gate.bootstrap, *rounds, idempotent=False, compression=compression)
    assert not any(sent.errors)
    assert kafka.values(quarantine) == invalid(sent.records)
    assert kafka.values(orders.topic) == [one.value for one in sent.records if b"lots" not in one.value]


@pytest.mark.parametrize("client", CLIENTS)
def test_divert_refuses_for_an_idempotent_producer(client, kafka, start_gate, produce):
    gate = start_gate(kafka.address, config=rule("divert", kafka.topic("rejected")))
    orders = gate.orders(kafka.topic())
    sent = produce(client, gate.bootstrap, orders.bad(), orders.good(3))
    assert sent.errors[0]
    assert_promises_kept(kafka, sent, orders.topic)
    assert "gets enforce, not divert" in gate.log()


def test_divert_refuses_what_the_quarantine_does_not_take(kafka, start_gate, produce):
    full = kafka.topic("rejected", config={"max.message.bytes": "100"})
    gate = start_gate(kafka.address, config=rule("divert", full))
    orders = gate.orders(kafka.topic())
    sent = produce("java", gate.bootstrap, orders.bad(), orders.good(3), idempotent=False)
    assert "SchemaValidationError" in sent.errors[0]
    assert_promises_kept(kafka, sent, orders.topic)
    assert gate.metric("schemagate_quarantine_errors_total") == 1


def test_a_contract_and_rules_cover_framed_and_unframed_values(kafka, start_gate, produce):
    config = """
        [contract.order]
        type = "json-schema"
        file = "order.json"
        [[topic]]
        match = "t.*"
        contract = "order"
        rules = ["this.amount > 0.0"]
    """
    gate = start_gate(kafka.address, config=config, files={"order.json": json.dumps(ORDER)})
    bare, orders = kafka.topic(), gate.orders(kafka.topic())
    values = [b'{"n": 1, "amount": 2}', b'{"n": 1}', b'{"n": 1, "amount": -2}']
    records = [*(Record(bare, value) for value in values), orders.order(2), orders.order(-2)]
    sent = produce("go", gate.bootstrap, *([record] for record in records))
    assert [bool(error) for error in sent.errors] == [False, True, True, False, True]


def test_a_live_producer_follows_a_reload_and_a_new_subject(kafka, start_gate):
    topic = kafka.topic()
    gate = start_gate(kafka.address, config='schema_refresh = "100ms"')
    producer = Producer({"bootstrap.servers": gate.bootstrap})

    def refused():
        return send(producer, [{"topic": topic, "value": b"unframed"}]) == ["INVALID_RECORD"]

    assert not refused()
    gate.orders(topic)
    wait_for(refused, "the subject to apply")
    gate.reload('schema_refresh = "100ms"\nmode = "off"')
    wait_for(lambda: not refused(), "the mode to apply")
