"""Markdown tables and an SVG chart."""

import os
import platform
import re
from html import escape
from pathlib import Path

from compare.measure import Effort
from compare.results import GROWTH, PEERS, VALIDATORS, WIDE, Result

_PANELS = {
    PEERS: ("CPU time while checking every message, as a multiple of HAProxy's (less is better)", "HAProxy"),
    VALIDATORS: ("Validation speed, as a multiple of the fastest library's (more is better)", "library"),
}
_WIDTH, _LABELS, _ROW, _MARGIN = 760, 230, 26, 20
_INK, _MUTED, _BAR = "#1f2328", "#59636e", "#2a6fc9"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _row(result: Result, with_target: bool) -> str:
    cells = [result.measure, result.unit, _number(result.ours), "", ""]
    if result.peer is not None:
        ratio = f"{result.ours / result.peer:.2f}×" if result.peer > 0 else ""
        cells[3:] = [f"{_number(result.peer)} ({result.peer_name})", ratio]
    if with_target:
        cells.append(result.target + {None: "", True: ": met", False: ": **missed**"}[result.met])
    return f"| {' | '.join(cells)} |"


def markdown(results: list[Result], effort: Effort) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    machine = f"{len(os.sched_getaffinity(0))} cores of {models[0]}, Linux {platform.release()}"
    lines = [f"{machine}; `--rounds {effort.rounds} --seconds {effort.seconds:g} --scale {effort.scale:g}`."]
    for table in (PEERS, WIDE, GROWTH, VALIDATORS):
        if rows := [result for result in results if result.table == table]:
            with_target = any(row.target for row in rows)
            lines += ["", f"### {table}", ""]
            lines.append("| Measure | Unit | schemagate | Beside | Ratio |" + " Target |" * with_target)
            lines.append("|---|---|--:|--:|--:|" + "---|" * with_target)
            lines += [_row(row, with_target) for row in rows]
    return "\n".join(lines)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _panel(top: int, title: str, peer: str, bars: list[tuple[str, float]]) -> tuple[list[str], int]:
    """The shapes, and where they end."""
    unit = (_WIDTH - _LABELS - 3 * _MARGIN) / max(1, *(ratio for _, ratio in bars))
    first, bottom = top + _ROW, top + _ROW * (len(bars) + 1)
    shapes = [
        _text(_MARGIN, top + 12, title, 'font-weight="600"'),
        f'<path d="M{_LABELS + unit:.0f} {first - 2}V{bottom}" stroke="{_MUTED}" stroke-dasharray="3 3"/>',
        _text(_LABELS + unit, bottom + 14, f"{peer} = 1×", f'text-anchor="middle" fill="{_MUTED}"'),
    ]
    for y, (label, ratio) in zip(range(first, bottom, _ROW), bars, strict=True):
        halo = 'stroke="white" stroke-width="4" paint-order="stroke"'
        shapes += [
            _text(_LABELS - 10, y + 15, label, 'text-anchor="end"'),
            f'<rect x="{_LABELS}" y="{y + 2}" width="{ratio * unit:.0f}" height="17" rx="2" fill="{_BAR}"/>',
            _text(_LABELS + ratio * unit + 6, y + 15, f"{ratio:.2f}×", halo),
        ]
    return shapes, bottom + 2 * _MARGIN


def chart(results: list[Result]) -> str | None:
    shapes, height = [], _MARGIN
    for table, (title, peer) in _PANELS.items():
        if bars := [result.bar for result in results if result.table == table and result.bar]:
            panel, height = _panel(height, title, peer, bars)
            shapes += panel
    if not shapes:
        return None
    size = f'width="{_WIDTH}" height="{height}"'
    font = f'font-family="system-ui, sans-serif" font-size="13" fill="{_INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {height}" {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
