"""Each kind of schema, from typed and schema-less producers, and schemas that change."""

import json

import pytest

from harness.broker import rest_path
from harness.net import wait_for

from .traffic import (
    ORDER,
    ORDER_WITH_COUPON,
    Message,
    assert_exact,
    assert_holds,
    assert_verdicts,
    avro,
    declared,
    garbage,
    order,
    order_topic,
    stored,
)

_EVERYWHERE = ["avro", "json", "protobuf-native", "string"]
TYPED = {
    "java": [*_EVERYWHERE, "protobuf", "bool", "int32", "int64", "double", "instant", "local-date"],
    "python": _EVERYWHERE,
    "go": [*_EVERYWHERE, "int32", "double"],
}
COUNT = {"type": "record", "name": "Count", "fields": [{"name": "value", "type": "long"}]}
QUICK_REFRESH = 'schema_refresh = "200ms"'


def order_with_coupon(*, valid=True, **options):
    record = {"orderId": "o-1", "amount": 9.5, "items": [], "coupon": "SPRING"}
    return Message(avro(ORDER_WITH_COUPON, record), valid=valid, **options)


def order_without_coupon(*, valid, **options):
    return Message(order().data, valid=valid, **options)


def wait_until_refused(producer, make):
    wait_for(lambda: producer.send(make())[0], "the changed schema to apply")


def wait_for_version(broker, topic, version):
    """The broker may answer from a read that a proxy's refresh began before the change."""

    def is_latest():
        reply = broker.request("GET", f"/admin/v2/schemas/{topic.split('://')[1]}/schema")
        return reply.ok and reply.json()["version"] == version

    wait_for(is_latest, f"version {version} to be the latest")


@pytest.mark.parametrize("client", ["java", "python"])
def test_an_order_without_its_amount_is_refused_and_explained(broker, proxy, connect, client):
    topic = order_topic(broker)
    broker.admin("PUT", f"{rest_path(topic)}/subscription/billing")
    driver = connect(client, proxy.url)
    producer = driver.producer(topic, schema=declared(ORDER), name="till-7")

    def backlog():
        stats = broker.admin("GET", f"{rest_path(topic)}/stats", getPreciseBacklog=True)
        return stats["subscriptions"]["billing"]["msgBacklog"]

    assert_verdicts(producer, order(), order(valid=False))
    assert backlog() == 1
    assert_verdicts(producer, order())
    assert backlog() == 2

    # The C++ library shows the text in its log alone.
    told = producer.history[1].error if client == "java" else driver.log()
    assert "SchemaValidationError" in told and "amount" in told
    proxy.wait_for_log("till-7")
    line = next(line for line in proxy.log().splitlines() if "till-7" in line and "amount" in line)
    assert topic in line
    assert "fig" not in told + proxy.log().replace("config", "")


@pytest.mark.parametrize(("client", "kind"), [(client, kind) for client in TYPED for kind in TYPED[client]])
def test_typed_and_schemaless_producers(broker, proxy, connect, client, kind):
    driver = connect(client, proxy.url)
    topic = broker.topic(kind)
    typed = driver.producer(topic, typed=kind)
    assert_verdicts(typed, Message(), garbage(), Message())
    assert_exact(broker, typed)

    written = stored(broker, topic)[0].data()
    schemaless = driver.producer(topic)
    assert_verdicts(schemaless, Message(written), garbage(), Message(written))
    typed.history += schemaless.history
    assert_exact(broker, typed)


@pytest.mark.parametrize("client", ["java", "python", "go", "node", "rust"])
def test_json_fields_are_checked(broker, proxy, connect, client):
    producer = connect(client, proxy.url).producer(broker.topic("json"), schema=declared(ORDER, "JSON"))
    good = {"orderId": "o-1", "amount": 9.5, "items": ["fig"]}
    bad = [good | {"amount": "9.5 EUR"}, good | {"items": [7]}, {"orderId": "o-1", "items": []}]
    messages = [Message(json.dumps(each).encode(), valid=each is good) for each in [good, *bad, good]]
    assert_verdicts(producer, *messages)
    assert_exact(broker, producer)


@pytest.mark.parametrize("batch", [{}, {"batch": 5}], ids=["single", "batched"])
@pytest.mark.parametrize("kind", ["key-value-inline", "key-value-separated"])
def test_key_value(broker, proxy, connect, kind, batch):
    producer = connect("java", proxy.url).producer(broker.topic(kind), typed=kind, **batch)
    assert_verdicts(producer, Message(), garbage(), Message())
    assert_exact(broker, producer)


def test_a_separated_key_is_checked_too(broker, proxy, connect):
    topic = broker.topic("key-value")
    driver = connect("java", proxy.url)
    assert_verdicts(driver.producer(topic, typed="key-value-separated"), Message())
    value = stored(broker, topic)[0].data()
    keyed = [Message(value, keyBytes=key, valid=key == b"good") for key in (b"good", b"\xff\xfe")]
    assert_verdicts(driver.producer(topic), *keyed)


@pytest.mark.parametrize("batch", [{}, {"batch": 5}], ids=["single", "batched"])
def test_null_values_pass_unless_a_rule_forbids_them(broker, start_proxy, connect, batch):
    lenient, strict = order_topic(broker), order_topic(broker)
    proxy = start_proxy(pulsar=broker.url, config=f'[[topic]]\nmatch = "{strict}"\nallow_null = false')
    driver = connect("java", proxy.url)
    for topic in (lenient, strict):
        producer = driver.producer(topic, schema=declared(ORDER), **batch)
        assert_verdicts(
            producer, Message(null=True, valid=topic == lenient), Message(b"", valid=False), order()
        )
        assert_exact(broker, producer)


@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_each_version_judges_its_own_producers(broker, start_proxy, connect, client):
    topic = order_topic(broker)
    driver = connect(client, start_proxy(pulsar=broker.url, config=QUICK_REFRESH).url)
    old, schemaless = driver.producer(topic, schema=declared(ORDER)), driver.producer(topic)
    assert_verdicts(schemaless, order(), order_with_coupon(valid=False))

    new = driver.producer(topic, schema=declared(ORDER_WITH_COUPON))
    wait_for_version(broker, topic, 1)
    assert_verdicts(new, order_with_coupon(), order_without_coupon(valid=False))
    assert_verdicts(old, order(), order_with_coupon(valid=False))
    wait_until_refused(schemaless, order)
    assert_verdicts(schemaless, order_with_coupon(), order_without_coupon(valid=False))


@pytest.mark.parametrize("client", ["java", "go"])
def test_several_schemas_on_one_producer(broker, proxy, connect, client):
    producer = connect(client, proxy.url).producer(order_topic(broker), schema=declared(ORDER), batch=5)
    newer = {"schema": declared(ORDER_WITH_COUPON)}
    assert_verdicts(producer, order(), order_with_coupon(**newer), order_without_coupon(valid=False, **newer))
    assert_verdicts(producer, order_with_coupon(valid=False), order())
    assert_exact(broker, producer)


def replace_schema(broker, topic, definition):
    path = f"schemas/{topic.split('://')[1]}/schema"
    broker.admin("DELETE", path, force=True)
    broker.upload_schema(topic, "AVRO", definition)
    wait_for_version(broker, topic, 0)


@pytest.mark.parametrize("client", ["java", "python"])
def test_verdicts_follow_a_replaced_version_when_a_producer_connects(broker, start_proxy, connect, client):
    topic = order_topic(broker)
    driver = connect(client, start_proxy(pulsar=broker.url, config='schema_refresh = "10m"').url)
    assert_verdicts(driver.producer(topic, schema=declared(ORDER)), order())
    replace_schema(broker, topic, COUNT)
    producer = driver.producer(topic, schema=declared(COUNT))
    assert_verdicts(producer, Message(avro(COUNT, {"value": 7})), order_without_coupon(valid=False))


@pytest.mark.parametrize("client", ["java", "python"])
def test_verdicts_follow_a_replaced_version_for_a_live_producer(broker, start_proxy, connect, client):
    topic = order_topic(broker)
    producer = connect(client, start_proxy(pulsar=broker.url, config=QUICK_REFRESH).url).producer(topic)
    assert_verdicts(producer, order())
    replace_schema(broker, topic, COUNT)
    wait_until_refused(producer, order)
    assert_verdicts(producer, Message(avro(COUNT, {"value": 7})), order_without_coupon(valid=False))


@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_a_typed_producer_registers_again_when_its_version_is_deleted(broker, start_proxy, connect, client):
    topic = order_topic(broker)
    proxy = start_proxy(pulsar=broker.url, config=QUICK_REFRESH)
    producer = connect(client, proxy.url).producer(topic, schema=declared(ORDER))
    assert_verdicts(producer, order())
    path = f"schemas/{topic.split('://')[1]}/schema"
    broker.admin("DELETE", path, force=True)
    wait_for(lambda: broker.request("GET", f"/admin/v2/{path}").ok, "the producer to register again")
    assert_verdicts(producer, order(), order(valid=False), order())
    assert_exact(broker, producer)


def test_a_topic_without_a_schema_is_unchecked_until_it_gets_one(broker, start_proxy, connect):
    proxy = start_proxy(pulsar=broker.url, config=QUICK_REFRESH)
    producer = connect("java", proxy.url).producer(broker.topic())
    anything = garbage()
    assert producer.send(anything) == [None]
    assert_holds(broker, producer.topic, [anything])
    assert proxy.metric("schemagate_messages_total", topic=producer.topic, result="unchecked") == 1
    broker.upload_schema(producer.topic, "AVRO", ORDER)
    wait_until_refused(producer, garbage)
    assert_verdicts(producer, order(), garbage())
