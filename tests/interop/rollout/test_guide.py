"""Runs docs/rollout.md as it is written, with only its addresses and its namespace changed."""

import json
import os
import re
import subprocess

import pulsar
import pytest
import requests

from harness.broker import QUIET
from harness.build import ROOT
from harness.net import HOST, free_port, wait_for
from harness.process import Process


def order(amount=1.5, currency="EUR"):
    return json.dumps({"id": "o", "amount": amount, "currency": currency}).encode()


def test_from_scan_to_enforce(broker, tmp_path, cleanup):
    namespace, listen, admin = broker.namespace(), f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
    topic, quarantine = (f"persistent://{namespace}/{name}" for name in ("orders", "rejected"))
    guide = (ROOT.parent.parent / "docs/rollout.md").read_text()
    for written, real in {
        "pulsar://broker:6650": broker.url,
        "http://broker:8080": broker.admin_url,
        "127.0.0.1:6651": listen,
        "127.0.0.1:9650": admin,
        "shop/prod": namespace,
    }.items():
        guide = guide.replace(written, real)

    def blocks(language):
        return iter(re.findall(rf"```{language}\n(.*?)```", guide, re.DOTALL))

    (tmp_path / "order.json").write_text(next(blocks("json")))
    (tmp_path / "schemagate.toml").write_text(next(blocks("toml")))
    (tmp_path / "schemagate").symlink_to(os.environ["SCHEMAGATE_BIN"])
    commands, outputs = blocks("sh"), blocks("text")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SCHEMAGATE_DATA_DIR": str(tmp_path / "data")}

    def step(code=0):
        command = ["bash", "-ec", next(commands)]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def assert_shown(output):
        shown, printed = (re.sub(r"first at \d+:\d+", "", text) for text in (next(outputs), output))
        assert shown in printed

    def reloaded(count):
        proxy.wait_for_log("reloaded the configuration", count)

    importer = broker.client.create_producer(topic, producer_name="legacy-importer")
    for message in [order()] * 97 + [order("1"), order("2"), order(-1)]:
        importer.send_async(message, None)
    importer.flush()
    importer.close()
    assert "100  unchecked" in step()
    assert_shown(step(code=1))

    step()
    run = ["bash", "-c", f"exec {next(commands)}"]
    proxy = cleanup.enter_context(Process(run, tmp_path / "log", cwd=tmp_path, env=env))
    env["PID"] = str(proxy.popen.pid)
    proxy.wait_until(lambda: requests.get(f"http://{admin}/ready", timeout=60).ok, "the proxy")
    client = pulsar.Client(f"pulsar://{listen}", logger=QUIET)
    cleanup.callback(client.close)
    producer = client.create_producer(topic)
    producer.send(order("3"))
    wait_for(lambda: broker.read(quarantine), "the audit's copy")
    assert 'reason="wrong_type"} 1' in step()

    step()
    reloaded(1)
    for message in (order(currency="GBP"), order(-2), order(7, "GBP")):
        producer.send(message)
    assert len(broker.read(topic)) == 101
    output = step()
    assert "2  would be sent" in output
    assert_shown(output)
    assert [message.data() for message in broker.read(topic)[101:]] == [
        order(currency="GBP"),
        order(7, "GBP"),
    ]
    reloaded(2)

    step()
    reloaded(3)
    with pytest.raises(pulsar.ChecksumError):
        producer.send(order(-3))
    producer.send(order())
    assert len(broker.read(topic)) == 104
    assert next(commands, None) is None
