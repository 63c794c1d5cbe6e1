"""A process's memory, in MiB."""

import re
from pathlib import Path


def _status(proxy, key):
    text = Path(f"/proc/{proxy.process.popen.pid}/status").read_text()
    return int(re.search(rf"{key}:\s+(\d+) kB", text)[1]) / 1024


def resident(proxy):
    return _status(proxy, "VmRSS")


def peak(proxy):
    return _status(proxy, "VmHWM")
