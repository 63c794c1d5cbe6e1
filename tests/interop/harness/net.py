"""Loopback ports, and waiting for a condition."""

import fcntl
import random
import socket
import time

from harness.build import CACHE

HOST = "127.0.0.1"
_reservations = []


def free_port():
    """A port that is free now, and that no concurrent run is given while this process lives."""
    locks = CACHE / "ports"
    locks.mkdir(parents=True, exist_ok=True)
    # Below the ephemeral range, so that no outgoing connection takes it before its server starts.
    for port in random.SystemRandom().sample(range(20000, 32000), 1000):
        lock = (locks / str(port)).open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            lock.close()
            continue
        _reservations.append(lock)
        return port
    raise RuntimeError("no free port on loopback")


def accepts(port):
    """Whether something listens on this loopback port."""
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_for(condition, what, timeout=120, interval=0.05):
    """Polls `condition` until it gives a true value, and returns that. An OSError counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if last:
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw {last!r}")
        time.sleep(interval)
        interval = min(interval * 1.2, max(interval, 0.3))
