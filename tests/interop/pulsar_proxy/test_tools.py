"""Pulsar's own command-line tools, with only their service URL changed."""

import json

import pytest

from harness.broker import LOGGING, rest_path
from harness.build import ROOT, java, maven_jars
from harness.process import Process

from .traffic import ORDER, order, order_topic, stored

pytestmark = pytest.mark.slow

PERF = "org.apache.pulsar.testclient.PulsarPerfTestTool"
CLIENT = "org.apache.pulsar.client.cli.PulsarClientTool"


@pytest.fixture
def tool(tmp_path_factory, cleanup):
    """Starts a tool, with an empty configuration file."""
    classpath = f"{maven_jars(ROOT / 'poms/pulsar-tools.xml')}/*"

    def start(main, *arguments):
        folder = tmp_path_factory.mktemp("tool")
        command = java(classpath, LOGGING, main, "/dev/null", *arguments)
        return cleanup.enter_context(Process(command, folder / "tool.log", cwd=folder))

    return start


def test_pulsar_perf(broker, proxy, tool, tmp_path):
    topic = broker.topic("perf")
    broker.upload_schema(topic, "JSON", ORDER)
    payload = json.dumps({"orderId": "o-1", "amount": 9.5, "items": []})
    (tmp_path / "payloads").write_text(payload)
    broker.admin("PUT", f"{rest_path(topic)}/subscription/sub")
    consumer = tool(PERF, "consume", "-u", proxy.url, "-m", 2000, topic)
    producer = tool(
        PERF, "produce", "-u", proxy.url, "-m", 2000, "-r", 5000, "-f", tmp_path / "payloads", topic
    )
    assert (producer.wait(), consumer.wait()) == (0, 0)
    found = [message.data() for message in stored(broker, topic)]
    assert len(found) >= 2000 and set(found) == {payload.encode()}
    assert proxy.metric("schemagate_messages_total", topic=topic, result="valid") == len(found)


def test_pulsar_client(broker, proxy, tool, tmp_path):
    topic = order_topic(broker)
    runs = {}
    for valid in (True, False):
        (tmp_path / str(valid)).write_bytes(order(valid=valid).data)
        runs[valid] = tool(CLIENT, "--url", proxy.url, "produce", "-f", tmp_path / str(valid), topic)
    assert runs[True].wait() == 0
    assert runs[False].wait() != 0 and "SchemaValidationError" in runs[False].log()

    consumer = tool(CLIENT, "--url", proxy.url, "consume", "-s", "tool", "-p", "Earliest", topic)
    assert consumer.wait() == 0 and "fig" in consumer.log()
    assert [message.data() for message in stored(broker, topic)] == [order().data]
