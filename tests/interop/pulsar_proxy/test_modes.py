"""The modes, the quarantine and reloads: what is stored, what is kept aside, and what the producer hears."""

import json

import pytest

from harness.broker import rest_path
from harness.net import wait_for
from harness.relay import Relay

from .traffic import (
    ORDER,
    Message,
    acknowledged,
    assert_exact,
    assert_holds,
    assert_verdicts,
    declared,
    numbers,
    order,
    order_topic,
    orders,
    stored,
)

WAYS = {"single": {}, "batched": {"batch": 10}, "compressed": {"batch": 10, "compression": "ZSTD"}}
# The first and the last of a batch, neighbours, and a whole batch.
INVALID_AT = {0, 19, 24, 25, *range(40, 50)}
PRICED = {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number"}}}

each_way = pytest.mark.parametrize("way", WAYS)
each_client = pytest.mark.parametrize("client", ["java", "python"])


def rule(topic, mode, quarantine=None):
    text = f'[[topic]]\nmatch = "{topic}"\nmode = "{mode}"\n'
    return text + (f'quarantine = "{quarantine}"\n' if quarantine else "")


class Guarded:
    """An order topic under one rule, its quarantine topic, and the proxy."""

    def __init__(self, broker, start_proxy, mode, **policies):
        self._broker = broker
        self.topic = order_topic(broker, broker.namespace(**policies) if policies else "public/default")
        self.quarantine = broker.topic("rejected")
        self.proxy = start_proxy(pulsar=broker.url, config=rule(self.topic, mode, self.quarantine))

    def count(self, result):
        return self.proxy.metric("schemagate_messages_total", topic=self.topic, result=result)

    def assert_quarantined(self, messages):
        """The quarantine holds the invalid ones of these messages, whole, at least once, and no others."""
        invalid = {message.n: message.data for message in messages if not message.valid}
        self.proxy.wait_for_metric("schemagate_quarantined_total", len(invalid))
        wait_for(lambda: self._kept().keys() >= invalid.keys(), "the quarantine to fill")
        assert self._kept() == invalid

    def assert_diverted(self, messages):
        # No waiting: the producer may hear of success only once both topics hold their share.
        assert self._kept() == {message.n: message.data for message in messages if not message.valid}
        assert_holds(self._broker, self.topic, [message for message in messages if message.valid])

    def _kept(self):
        kept = stored(self._broker, self.quarantine)
        return dict(zip(numbers(kept), (message.data() for message in kept), strict=True))


@pytest.fixture
def guarded(broker, start_proxy):
    return lambda mode, **policies: Guarded(broker, start_proxy, mode, **policies)


def assert_all_succeed(producer, messages):
    assert producer.send(*messages, window=100) == [None] * len(messages)


@each_way
@each_client
def test_enforce_refuses_and_keeps_a_copy(broker, guarded, connect, client, way):
    gate, messages = guarded("enforce"), orders(80, invalid_at=INVALID_AT)
    producer = connect(client, gate.proxy.url).producer(gate.topic, **WAYS[way])
    producer.send(*messages, window=100)
    assert set(messages[60:]) <= set(acknowledged(producer))
    assert_exact(broker, producer)
    gate.assert_quarantined(messages)


@each_way
@each_client
def test_audit_stores_counts_and_keeps_a_copy(broker, guarded, connect, client, way):
    gate, messages = guarded("audit"), orders(80, invalid_at=INVALID_AT)
    producer = connect(client, gate.proxy.url).producer(gate.topic, **WAYS[way])
    # Audit delays nothing, so what arrives ahead of the schema is unchecked.
    wait_for(lambda: producer.send(order()) and gate.count("valid"), "the schema to be cached")
    assert_all_succeed(producer, messages)
    assert_holds(broker, gate.topic, acknowledged(producer))
    assert (gate.count("invalid"), gate.count("collateral")) == (len(INVALID_AT), 0)
    gate.assert_quarantined(messages)


@each_way
@each_client
def test_off_looks_at_nothing(broker, guarded, connect, client, way):
    gate, messages = guarded("off"), orders(80, invalid_at=INVALID_AT)
    assert_all_succeed(connect(client, gate.proxy.url).producer(gate.topic, **WAYS[way]), messages)
    assert_holds(broker, gate.topic, messages)
    assert gate.count("invalid") == gate.count("valid") == 0
    assert stored(broker, gate.quarantine) == []


@each_way
@pytest.mark.parametrize("client", ["java", "python", "go", "node", "rust"])
def test_divert_splits_and_reports_success(guarded, connect, client, way):
    gate, messages = guarded("divert"), orders(80, invalid_at=INVALID_AT)
    assert_all_succeed(connect(client, gate.proxy.url).producer(gate.topic, **WAYS[way]), messages)
    gate.assert_diverted(messages)
    assert (gate.count("valid"), gate.count("invalid")) == (80 - len(INVALID_AT), len(INVALID_AT))


@each_client
def test_a_quarantined_message_says_where_it_is_from_and_why(broker, guarded, connect, client):
    gate, message = guarded("divert"), order(valid=False, key="customer-7")
    producer = connect(client, gate.proxy.url).producer(
        gate.topic, schema=declared(ORDER), name="till-7", batch=5
    )
    assert_all_succeed(producer, [order(key="another"), message])
    [kept] = stored(broker, gate.quarantine)
    assert (kept.data(), kept.partition_key()) == (message.data, "customer-7")
    properties = kept.properties()
    assert properties["n"] == str(message.n)
    assert properties["schemagate.topic"] == gate.topic
    assert properties["schemagate.producer"] == "till-7"
    assert properties["schemagate.schema_version"] == "0"
    assert properties["schemagate.reason"] == "truncated"
    assert "amount" in properties["schemagate.path"]


@pytest.mark.parametrize(("client", "size"), [("java", 45_000), ("go", 45_000), ("python", 6_000_000)])
def test_divert_with_chunks(guarded, connect, client, size):
    gate = guarded("divert")
    messages = [order(), order(size=size, valid=False), order(size=size), order(valid=False), order()]
    assert_all_succeed(connect(client, gate.proxy.url).producer(gate.topic, chunkSize=10_000), messages)
    gate.assert_diverted(messages)


@pytest.mark.parametrize("way", ["single", "batched"])
@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_divert_with_deduplication_and_resends(guarded, connect, cleanup, client, way):
    gate, messages = guarded("divert", deduplicationEnabled=True), orders(80, invalid_at=INVALID_AT)
    relay = cleanup.enter_context(Relay(gate.proxy.port))
    producer = connect(client, relay.url).producer(gate.topic, name="till-7", **WAYS[way])

    def lose_the_first_receipts(link, upstream, data):
        if not upstream:
            relay.on_data = None
            gate.proxy.wait_for_metric("schemagate_quarantined_total", 1)
            link.cut()
        return data

    relay.on_data = lose_the_first_receipts
    assert_all_succeed(producer, messages)
    assert any(not link.open for link in relay.links)
    gate.assert_diverted(messages)


def test_divert_to_a_partitioned_quarantine(broker, guarded, connect):
    gate, messages = guarded("divert"), orders(12, invalid_at=range(1, 12, 2))
    broker.admin("PUT", f"{rest_path(gate.quarantine)}/partitions", 2)
    assert_all_succeed(connect("java", gate.proxy.url).producer(gate.topic), messages)
    kept = [
        message for index in range(2) for message in stored(broker, f"{gate.quarantine}-partition-{index}")
    ]
    assert sorted(numbers(kept)) == numbers(messages[1::2])


def test_divert_a_message_that_only_just_fits_in_a_frame(guarded, connect):
    gate = guarded("divert")
    messages = [order(size=(5 << 20) - 150, valid=valid) for valid in (False, True)]
    assert_all_succeed(connect("java", gate.proxy.url).producer(gate.topic, name="till-7"), messages)
    gate.assert_diverted(messages)


def test_divert_refuses_within_a_transaction(broker, guarded, connect):
    gate = guarded("divert")
    producer = connect("java", gate.proxy.url, transactions=True).producer(gate.topic, sendTimeoutMs=0)
    assert producer.send_in_transaction(*orders(3, invalid_at=[1]), wait=True) is not None
    assert "SchemaValidationError" in producer.history[1].error
    assert stored(broker, gate.topic) == []


def test_the_mode_flag_sets_the_default(broker, start_proxy, connect):
    proxy, messages = start_proxy("--mode", "audit", pulsar=broker.url), orders(3, invalid_at=[1])
    producer = connect("java", proxy.url).producer(order_topic(broker))
    assert_all_succeed(producer, messages)
    assert_holds(broker, producer.topic, messages)


def priced(amount, *, valid):
    return Message(json.dumps({"amount": amount}).encode(), valid=valid)


@each_client
def test_sighup_swaps_rules_and_contracts_for_a_live_producer(broker, start_proxy, connect, client):
    topic = broker.topic("prices")
    contract = '[contract.priced]\ntype = "json-schema"\nfile = "priced.json"\n'
    config = f'{contract}[[topic]]\nmatch = "{topic}"\ncontract = "priced"\n'
    proxy = start_proxy(pulsar=broker.url, config=config, files={"priced.json": json.dumps(PRICED)})
    producer = connect(client, proxy.url).producer(topic)
    assert_verdicts(producer, priced(-1, valid=True), priced("1", valid=False), priced(500, valid=True))
    connections = proxy.metric("schemagate_connections_accepted_total")

    capped = PRICED | {"properties": {"amount": {"type": "number", "maximum": 100}}}
    proxy.reload(config + 'rules = ["this.amount > 0"]', {"priced.json": json.dumps(capped)})
    proxy.wait_for_metric("schemagate_reloads_total", 1)
    assert_verdicts(producer, priced(-1, valid=False), priced(500, valid=False), priced(5, valid=True))

    proxy.expected_errors.append("kept the old configuration")
    proxy.reload(config + 'mode = "of"')
    proxy.wait_for_metric("schemagate_reload_errors_total", 1)
    assert_verdicts(producer, priced(-1, valid=False), priced(5, valid=True))
    assert_exact(broker, producer)
    assert proxy.metric("schemagate_connections_accepted_total") == connections


@each_client
def test_sighup_takes_a_live_producer_through_every_mode(broker, start_proxy, connect, client):
    topic, quarantine = order_topic(broker), broker.topic("rejected")
    proxy = start_proxy(pulsar=broker.url, config="")
    producer = connect(client, proxy.url).producer(topic)
    expected = []
    for reloads, mode in enumerate(["off", "enforce", "audit", "divert", "off", "divert", "enforce"], 1):
        proxy.reload(rule(topic, mode, quarantine))
        proxy.wait_for_metric("schemagate_reloads_total", reloads)
        good, bad = order(), order(valid=False)
        assert [bool(error) for error in producer.send(good, bad)] == [False, mode == "enforce"], mode
        expected += [good, bad] if mode in ("off", "audit") else [good]
    assert_holds(broker, topic, expected)
