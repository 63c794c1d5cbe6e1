"""Fixtures and options for every folder."""

import contextlib
import os
import resource

import pytest

from harness import process
from harness.broker import Broker, shared_broker
from harness.certs import Authority
from harness.proxy import Proxy

_LOG_LINES_SHOWN = 20


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")


def pytest_configure():
    # Each reserved port holds a descriptor.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    process.started[:] = [child for child in process.started if child.running]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Shows, with a failure, the end of the log of each process that ran during the test."""
    report = yield
    if report.failed:
        for path in dict.fromkeys(child.log_path for child in process.started if child.log_path.exists()):
            lines = path.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
            report.sections.append((str(path), "\n".join(line[:400] for line in lines)))
    return report


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """A standalone broker with transactions, shared by all tests: use your own topics, and never stop it."""
    running = os.environ.get("SCHEMAGATE_BROKER")
    with (
        Broker(*running.split(",")) if running else shared_broker(tmp_path_factory.mktemp("broker")) as shared
    ):
        yield shared


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def cleanup():
    """An `ExitStack` that is unwound after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_proxy(tmp_path_factory, cleanup):
    """Starts a `Proxy`, given all its arguments but the folder, for the length of the test."""
    return lambda *flags, **options: cleanup.enter_context(
        Proxy(tmp_path_factory.mktemp("proxy"), *flags, **options)
    )
