"""The demo, a gateway, PostgreSQL and `pulsar-admin`."""

import os

import pytest
import requests

from harness.broker import LOGGING
from harness.build import ROOT, java, maven_jars
from harness.net import HOST, free_port
from harness.process import Process

from .postgres import Postgres

ADMIN_TOOL = "org.apache.pulsar.admin.cli.PulsarAdminTool"


@pytest.fixture
def gateway(broker, start_proxy):
    return start_proxy("--pulsar-admin", broker.admin_url, pulsar=broker.url)


@pytest.fixture
def demo_url(tmp_path, cleanup):
    """The admin URL of `schemagate demo`."""
    address = f"{HOST}:{free_port()}"
    command = [os.environ["SCHEMAGATE_BIN"], "demo", "--listen", f"{HOST}:0", "--admin", address]
    process = cleanup.enter_context(Process(command, tmp_path / "demo.log"))
    process.wait_until(lambda: requests.get(f"http://{address}/ready", timeout=60).ok, "the demo")
    return f"http://{address}"


@pytest.fixture
def postgres(tmp_path):
    with Postgres(tmp_path / "postgres.log") as server:
        yield server


@pytest.fixture
def pulsar_admin(tmp_path_factory, cleanup):
    """Runs the tool against an admin URL, and gives its exit code and its output."""
    classpath = f"{maven_jars(ROOT / 'poms/pulsar-tools.xml')}/*"

    def run(url, *arguments):
        folder = tmp_path_factory.mktemp("pulsar-admin")
        command = java(classpath, LOGGING, ADMIN_TOOL, "/dev/null", "--admin-url", url, *arguments)
        process = cleanup.enter_context(Process(command, folder / "tool.log", cwd=folder))
        return process.wait(300), process.log()

    return run
