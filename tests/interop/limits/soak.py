"""Ten minutes of load with invalid messages. Not collected by default: `run limits/soak.py -s`."""

import pytest

from harness.proxy import schemagate

from .memory import resident


@pytest.mark.timeout(900)
def test_memory_does_not_grow(sink, start_proxy):
    proxy = start_proxy(pulsar=sink)
    load = ["--duration", "1m", "--rate", 30_000, "--batch", 10, "--connections", 8, "--topics", 20]
    after_each_minute = []
    for _ in range(10):
        run = schemagate("bench", proxy.url, *load, "--invalid", "0.01", "--codec", "lz4")
        assert run.returncode == 0, run.stdout + run.stderr
        after_each_minute.append(resident(proxy))
    print("MiB resident after each minute:", *(f"{size:.1f}" for size in after_each_minute))
    assert after_each_minute[-1] < after_each_minute[1] + 2
