"""Each layer's speed over its peer's, as bars from 1 on a logarithmic axis, in SVG."""
import math
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from speed.goals import CONTESTS, Contest
from speed.layers import Layer

WIDTH, MARGIN, PLOT_LEFT, PLOT_RIGHT = 760, 16, 170, 680
TOP, ROW, BAR, FOOT = 64, 20, 12, 16

# It paints its own background, as the page's need not match the reader's colour scheme.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4;
      --faster: #1f6fd0; --slower: #c4540c }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #30363d;
        --faster: #58a6ff; --slower: #f0883e }
}
text { font: 13px sans-serif; fill: var(--ink); dominant-baseline: central }
.paper { fill: var(--paper) } .faster { fill: var(--faster) } .slower { fill: var(--slower) }
.head { font-weight: bold } .note, .tick { fill: var(--faint) } .tick { text-anchor: middle }
.value { text-anchor: end } .grid { stroke: var(--grid) } .par { stroke: var(--faint) }
.goal { stroke: var(--ink); stroke-width: 1.5; stroke-dasharray: 4 3 }
"""


@dataclass(frozen=True)
class Axis:
    """From 2^low to 2^high."""
    low: int
    high: int

    def place(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" class="{style}"/>'


def bar(axis: Axis, y: float, layer: Layer) -> list[str]:
    ratio = layer.fastest_rival.ratio
    left, right = sorted((axis.place(1), axis.place(ratio)))
    return [text(MARGIN, y, layer.name),
            f'<rect x="{left:.1f}" y="{y - BAR / 2}" width="{max(right - left, 1):.1f}" '
            f'height="{BAR}" class="{"faster" if ratio >= 1 else "slower"}"/>',
            text(WIDTH - MARGIN, y, f"{ratio:.2f}×", "value")]


def group(axis: Axis, top: float, contest: Contest, layers: list[Layer]) -> list[str]:
    """A heading, a row for each layer, and an empty one."""
    mean = geometric_mean(layer.fastest_rival.ratio for layer in layers)
    first, end = top + ROW, top + ROW * (1 + len(layers))
    parts = [text(MARGIN, top + ROW / 2, f"{' and '.join(contest.ops)} over {contest.peer}: "
                  f"mean {mean:.2f}×, goal {contest.mean}×", "head")]
    parts += [upright(axis.place(2**power), first, end, "grid" if power else "par")
              for power in range(axis.low, axis.high + 1)]
    for row, layer in enumerate(layers):
        parts += bar(axis, first + ROW * (row + 0.5), layer)
    return [*parts, upright(axis.place(contest.mean), first, end, "goal")]


def chart(layers: list[Layer]) -> str:
    contests = [contest for contest in CONTESTS if contest.among(layers)]
    powers = [math.log2(ratio) for ratio in (*(layer.fastest_rival.ratio for layer in layers),
                                             *(contest.mean for contest in contests))]
    axis = Axis(min(-1, math.floor(min(powers))), max(1, math.ceil(max(powers))))
    title = "Speed of opt over the faster peer, in f32 on one thread"
    parts = [text(MARGIN, 22, title, "head"),
             text(MARGIN, 42, "Further right is faster. A dashed line is the goal for the mean.",
                  "note")]
    top = TOP
    for contest in contests:
        parts += group(axis, top, contest, contest.among(layers))
        top += ROW * (2 + len(contest.among(layers)))
    parts += [text(axis.place(2**power), top - ROW / 4, f"{2**power:g}×", "tick")
              for power in range(axis.low, axis.high + 1)]
    return "\n".join((
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top + FOOT}" '
        f'viewBox="0 0 {WIDTH} {top + FOOT}" role="img">',
        f"<title>{title}</title>", f"<style>{STYLE}</style>",
        '<rect width="100%" height="100%" rx="6" class="paper"/>', *parts, "</svg>\n"))
