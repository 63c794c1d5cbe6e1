"""What a process has used, and rounds that take turns."""

import ctypes
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float
    """Of one round."""
    scale: float
    """Multiplies rates and amounts, which are the documented ones at 1."""

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.scale))


@dataclass(frozen=True)
class Sample:
    """One round through one relay. `cpu` is the relay's, in seconds."""

    cpu: float
    messages: float
    size: float
    """The bytes of those messages."""
    seconds: float
    p50_us: float = 0
    p99_us: float = 0


@dataclass(frozen=True)
class Figures:
    """The medians of a side's rounds."""

    cpu_per_message: float
    cpu_per_byte: float
    cores: float
    p50_us: float
    p99_us: float

    @staticmethod
    def of(samples: list[Sample]) -> "Figures":
        each = [
            Figures(s.cpu / s.messages, s.cpu / s.size, s.cpu / s.seconds, s.p50_us, s.p99_us)
            for s in samples
        ]
        return Figures(*map(statistics.median, zip(*map(astuple, each), strict=True)))


def cpu_seconds(pid: int) -> float:
    """By the process's CPU clock. /proc has it only in ticks of 10 ms, or without the threads that ended."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise RuntimeError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


def stolen_seconds() -> float:
    """For how long a virtual machine's host has kept its cores waiting."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    [kib] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / 1e6


def interleave(
    sides: Mapping[str, Callable[[float], Sample]], rounds: int, seconds: float, warm_up: float = 0.25
) -> dict[str, Figures]:
    """Runs the sides in turn, in an order that reverses each round, after a round that does not count.

    A side is given the seconds to run for. `warm_up` is the first round's length, as a share of the others'.
    """
    for side in sides.values():
        side(seconds * warm_up)
    samples: dict[str, list[Sample]] = {name: [] for name in sides}
    for turn in range(rounds):
        for name in reversed(list(sides)) if turn % 2 else sides:
            samples[name].append(sides[name](seconds))
    return {name: Figures.of(found) for name, found in samples.items()}
