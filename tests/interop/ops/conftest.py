"""A browser, and producers that go through a proxy."""

import contextlib
import shutil

import pulsar
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.broker import QUIET

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A tab. A script's error, or a breach of the content security policy, fails the test."""
    faults = []

    def on_console(line):
        # The browser also logs each answer that is not a success, which tests bring about on purpose.
        if line.type == "error" and not line.text.startswith("Failed to load resource"):
            faults.append(line.text)

    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", on_console)
        yield page
    assert faults == []


@pytest.fixture
def connect(cleanup):
    """Gives a Pulsar client for a URL, for the length of the test."""

    def connect(url):
        client = pulsar.Client(url, logger=QUIET)
        cleanup.callback(client.shutdown)
        return client

    return connect


@pytest.fixture
def send(connect):
    """Sends payloads from one new producer that declares no schema, and does not mind refusals."""

    def send(url, topic, *payloads, name=None):
        producer = connect(url).create_producer(topic, producer_name=name, batching_enabled=False)
        for payload in payloads:
            with contextlib.suppress(pulsar.ChecksumError):
                producer.send(payload.encode())

    return send
