"""Reports as one HTML page that loads nothing else and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape

_STYLE = """
:root { color-scheme: light dark; --good: #2a8f6b; --bad: #d0603a; --line: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 880px; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line); }
p { overflow-wrap: anywhere; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 1rem 0.3rem 0; border-bottom: 1px solid var(--line); text-align: left; }
svg { width: 100%; font-size: 12px; }
text { fill: currentcolor; }
.tick { text-anchor: middle; opacity: 0.75; }
.grid { stroke: var(--line); }
.zero { stroke: currentcolor; opacity: 0.6; }
.margin { stroke: currentcolor; stroke-width: 2; stroke-dasharray: 3 2; }
.good { fill: var(--good); stroke: var(--good); }
.curve { fill: none; stroke: var(--good); stroke-width: 2; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem; }
.wide { overflow-x: auto; font-size: 13px; }
.bad { fill: var(--bad); stroke: var(--bad); }
"""


def page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<link rel="icon" href="data:,">{tag("title", title)}<style>{_STYLE}</style>{"".join(parts)}</html>\n'
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[tag("th", text) for text in headings], *([tag("td", text) for text in row] for row in rows)]
    return f"<table>{''.join('<tr>' + ''.join(cells) + '</tr>' for cells in lines if cells)}</table>"


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
