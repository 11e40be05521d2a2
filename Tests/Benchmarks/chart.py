"""Draws the rows as an SVG: one panel of bars for each, on a scale of its own that starts at zero."""

from html import escape

from report import number

COLUMNS, PANEL_WIDTH, GUTTER = 2, 400, 30
NAME_WIDTH, BAR_WIDTH = 135, 195
TITLE_HEIGHT, LINE_HEIGHT, BAR_HEIGHT, PANEL_GAP = 26, 20, 14, 18
MARGIN = 20
# The chart has its own background, since an image cannot see the colour of the page behind it.
STYLE = """
text { font: 13px system-ui, "DejaVu Sans", sans-serif; fill: #1f2328 }
.card { fill: #ffffff; stroke: #d1d9e0 }
.title, text.ours { font-weight: 600 }
.hint { font-weight: 400; font-size: 11px; fill: #59636e }
rect.ours { fill: #1f6feb }
rect.theirs { fill: #9198a1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .card { fill: #0d1117; stroke: #3d444d }
  .hint { fill: #9198a1 }
  rect.ours { fill: #4493f8 }
  rect.theirs { fill: #656c76 }
}"""


def panel(row, x, y):
    ours = [tool for tool in row.samples if tool.startswith("peerd")]
    medians = {tool: row.median(tool) for tool in [*ours, *row.samples]}
    hint = f"{row.unit}, {'more' if row.more_is_better else 'less'} is better"
    yield (
        f'<text class="title" x="{x}" y="{y + 14}">{escape(row.caption)}'
        f'<tspan class="hint" dx="8">{escape(hint)}</tspan></text>'
    )
    for line, (tool, median) in enumerate(medians.items()):
        top = y + TITLE_HEIGHT + line * LINE_HEIGHT
        width = max(1, round(BAR_WIDTH * median / (max(medians.values()) or 1)))
        kind = f'class="{"ours" if tool in ours else "theirs"}"'
        yield f'<text {kind} x="{x + NAME_WIDTH - 8}" y="{top + 12}" text-anchor="end">{escape(tool)}</text>'
        yield f'<rect {kind} x="{x + NAME_WIDTH}" y="{top}" width="{width}" height="{BAR_HEIGHT}" rx="2"/>'
        yield f'<text {kind} x="{x + NAME_WIDTH + width + 6}" y="{top + 12}">{number(median)}</text>'


def draw(rows, setting=""):
    rows = [row for row in rows if row.caption]
    shapes, y = [], MARGIN
    for first in range(0, len(rows), COLUMNS):
        abreast = rows[first : first + COLUMNS]
        for column, row in enumerate(abreast):
            shapes += panel(row, MARGIN + column * (PANEL_WIDTH + GUTTER), y)
        y += TITLE_HEIGHT + LINE_HEIGHT * max(len(row.samples) for row in abreast) + PANEL_GAP
    width = 2 * MARGIN + COLUMNS * (PANEL_WIDTH + GUTTER) - GUTTER
    title = f"peerd beside other tools {setting}".strip()
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}"'
            f' viewBox="0 0 {width} {y}" role="img">',
            f"<title>{title}, as measured by make bench</title>",
            f"<style>{STYLE}\n</style>",
            f'<rect class="card" x="0.5" y="0.5" width="{width - 1}" height="{y - 1}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )
