from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.net import free_port
from harness.relay import Relay

from .cluster import Cluster
from .drivers import COMMANDS, Drivers
from .gate import Gate


@pytest.fixture(scope="package")
def relay_port():
    return free_port()


@pytest.fixture(scope="package")
def kafka(tmp_path_factory, relay_port, authority):
    """One broker, shared by all tests: use your own topics, and never stop it."""
    with ThreadPoolExecutor() as pool:
        # On a cold cache, build meanwhile. A build that fails is tried again, and reported, by its tests.
        for command in COMMANDS.values():
            pool.submit(command)
        with Cluster(tmp_path_factory.mktemp("kafka"), relay_port=relay_port, authority=authority) as cluster:
            yield cluster


@pytest.fixture
def relay(kafka, relay_port):
    """A relay that the broker advertises, for faults between it and the proxy."""
    with Relay(kafka.relay_target, port=relay_port) as relay:
        yield relay


@pytest.fixture(scope="package")
def produce(tmp_path_factory):
    drivers = Drivers(tmp_path_factory.mktemp("kafka-drivers"))
    yield drivers.produce
    drivers.close()


@pytest.fixture
def start_gate(tmp_path_factory, cleanup):
    """Starts a `Gate`, given all its arguments but the folder, for the length of the test."""
    return lambda *flags, **options: cleanup.enter_context(
        Gate(tmp_path_factory.mktemp("gate"), *flags, **options)
    )


@pytest.fixture(scope="package")
def gate(tmp_path_factory, kafka):
    """A proxy with no configuration, shared by all tests."""
    with Gate(tmp_path_factory.mktemp("gate"), kafka.address) as shared:
        yield shared
