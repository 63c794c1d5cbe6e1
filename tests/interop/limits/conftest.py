"""The proxy in front of the sink broker, which is never the one that gives way."""

import os

import pytest

from harness.net import HOST, accepts, free_port
from harness.process import Process


@pytest.fixture(scope="module")
def sink(tmp_path_factory):
    port = free_port()
    command = [os.environ["SCHEMAGATE_BIN"], "bench", "--sink", f"{HOST}:{port}"]
    with Process(command, tmp_path_factory.mktemp("sink") / "sink.log") as process:
        process.wait_until(lambda: accepts(port), "the sink")
        yield f"pulsar://{HOST}:{port}"
