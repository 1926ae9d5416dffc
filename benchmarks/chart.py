"""Draws docs/performance.svg from the table in docs/performance.md."""

import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")

_ROW = re.compile(r"^\| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+) \| ([\d.]+)", re.M)
_LEFT, _UNIT, _TOP, _STEP = 350, 190, 34, 24  # In pixels. `_UNIT` is the length of a ratio of 1.


def _bar(index: int, title: str, ratio: str, target: str) -> str:
    y, length = _TOP + index * _STEP, float(ratio) * _UNIT
    mark = _LEFT + float(target) * _UNIT
    return (
        f'<text x="{_LEFT - 46}" y="{y + 12}" text-anchor="end">{escape(title)}</text>'
        f'<text x="{_LEFT - 8}" y="{y + 12}" text-anchor="end" font-weight="bold">{ratio}</text>'
        f'<rect x="{_LEFT}" y="{y}" width="{length:.0f}" height="16" fill="#4c84c4"/>'
        f'<path d="M{mark:.0f} {y - 2}v20" stroke="#c4552d" stroke-width="2"/>'
    )


def draw() -> str:
    rows = _ROW.findall(PAGE.read_text())
    height, level = _TOP + len(rows) * _STEP + 28, _LEFT + _UNIT
    width = _LEFT + 20 + max(float(figure) for row in rows for figure in row[1:]) * _UNIT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        *(_bar(index, *row) for index, row in enumerate(rows)),
        f'<path d="M{level} {_TOP - 8}V{height - 28}" stroke="#444" stroke-dasharray="3 3"/>',
        f'<text x="{level}" y="{_TOP - 14}" text-anchor="middle">TensorFlow</text>',
        f'<text x="{_LEFT}" y="{height - 10}">Shorter is better. A red mark is the target.</text>',
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    CHART.write_text(draw())
