"""Draws the comparison as `docs/performance.svg`."""

from typing import Any

from bench.install import ROOT

_PANELS = (
    ("CPU for a job, ms", "throughput", "cpu_ms_per_job"),
    ("One job at a time, ms", "latency", "median_job_ms"),
    ("500 jobs at once, s", "wide", "wall_s"),
    ("Memory with 500 jobs, MiB", "wide", "pss_mib"),
)
_BARS = {"stepwell": "Stepwell", "dbos": "DBOS", "langgraph": "LangGraph"}
_PANEL_WIDTH, _PANEL_HEIGHT, _LONGEST_BAR = 380, 120, 220


def draw(results: dict[str, Any]) -> None:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * _PANEL_WIDTH}" '
        f'height="{2 * _PANEL_HEIGHT + 10}" font-family="sans-serif" font-size="13">',
        "<title>Stepwell beside DBOS and LangGraph. Shorter is better.</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for number, (title, scenario, figure) in enumerate(_PANELS):
        left, top = 15 + number % 2 * _PANEL_WIDTH, 25 + number // 2 * _PANEL_HEIGHT
        values = {peer: results[scenario][peer][figure] for peer in _BARS}
        parts.append(f'<text x="{left}" y="{top}" font-weight="bold">{title}</text>')
        for row, (peer, value) in enumerate(values.items()):
            y, width = top + 12 + 26 * row, round(_LONGEST_BAR * value / max(values.values()))
            colour = "#0b7285" if peer == "stepwell" else "#adb5bd"
            parts += [
                f'<text x="{left}" y="{y + 14}">{_BARS[peer]}</text>',
                f'<rect x="{left + 80}" y="{y}" width="{width}" height="19" fill="{colour}"/>',
                f'<text x="{left + 86 + width}" y="{y + 14}">{value:.3g}</text>',
            ]
    (ROOT / "docs" / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))
