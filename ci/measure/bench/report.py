"""Writes the measured times as the Markdown tables and the SVG chart of docs/speed.md."""
import math
import os
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from bench.timing import PEERS, TYPES, Harness, Layer, Machine
from common import table_head, table_row

Row = list[str]

# The chart's dimensions, in pixels.
WIDTH, MARGIN, PLOT_LEFT, PLOT_RIGHT = 760, 16, 170, 680
TOP, ROW, BAR, FOOT = 64, 20, 12, 16

# The chart paints its own background, as the page's need not match the reader's colour scheme.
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
"""


def table(titles: Row, rows: list[Row], text_columns: int = 1) -> str:
    return "\n".join((table_head(*titles, text_columns=text_columns),
                      *(table_row(*row) for row in rows)))


def figure_table(figures: dict[str, str]) -> str:
    return table(["Figure", "Measured"], [[name, value] for name, value in figures.items()])


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.2f}"


def machine_table(machine: Machine, compiler: str, layers: list[Layer]) -> str:
    # What follows a semicolon is the operators that the library lacks.
    peers = sorted({peer.version.partition(";")[0] for layer in layers
                    for peer in layer.peer_times})
    return table(["Part", "As measured"], [
        ["CPU", f"{machine.cpu}, {len(os.sched_getaffinity(0))} cores"],
        ["FMA peak of one core, f32", f"{machine.flop_rate / 1e9:.1f} GFLOP/s"],
        ["Copy peak of one core", f"{machine.copy_rate / 1e9:.1f} GB/s"],
        ["Kernels", f"{machine.version}, built by {compiler}"],
        ["Peers", "; ".join(peers)]], text_columns=2)


def listed(ops: tuple[str, ...]) -> str:
    *others, last = (f"`{op}`" for op in ops)
    return f"{', '.join(others)} and {last}" if others else last


def by_peer(layers: list[Layer]) -> dict[str, list[Layer]]:
    """Groups the layers under titles such as "`conv2d` and `conv3d` over oneDNN"."""
    groups = {f"{listed(ops)} over {' and '.join(peers)}":
              [layer for layer in layers if layer.op in ops] for ops, peers in PEERS.items()}
    return {title: members for title, members in groups.items() if members}


def peer_summary(layers: list[Layer]) -> str:
    figures = {}
    for title, members in by_peer(layers).items():
        ratios = [layer.fastest_peer.ratio for layer in members]
        figures[f"{title}, mean"] = f"{geometric_mean(ratios):.2f}"
        figures[f"{title}, worst layer"] = f"{min(ratios):.2f}"
    return figure_table(figures)


def share_of_peak(layer: Layer, machine: Machine) -> str:
    seconds = layer.fastest_peer.opt_seconds
    if layer.compute_bound:
        return f"{layer.flops / seconds / machine.flop_rate:.0%} of FMA"
    return f"{layer.bytes / seconds / machine.copy_rate:.0%} of copy"


def peer_tables(layers: list[Layer], machine: Machine) -> str:
    rows = []
    for layer in layers:
        peer = layer.fastest_peer
        rows.append([f"`{layer.op}`", layer.name, peer.version.partition(",")[0],
                     milliseconds(peer.seconds), milliseconds(peer.opt_seconds),
                     f"{peer.ratio:.2f}", share_of_peak(layer, machine)])
    heads = ["Operator", "Layer", "Faster peer", "Peer, ms", "`opt`, ms", "Ratio", "Share of peak"]
    return "\n\n".join((peer_summary(layers),
                        "![Each layer's speed over its peer's](speed.svg)",
                        table(heads, rows, text_columns=3)))


def type_tables(layers: list[Layer]) -> str:
    ratios = [{dtype: seconds / layer.seconds for dtype, seconds in layer.type_seconds.items()}
              for layer in layers]
    worst = max(ratio for of_layer in ratios for ratio in of_layer.values())
    rows = [[layer.name,
             *(f"{of_layer[dtype]:.2f}" if dtype in of_layer else "" for dtype in TYPES)]
            for layer, of_layer in zip(layers, ratios)]
    return "\n\n".join((figure_table({"Time over f32, worst": f"{worst:.2f}"}),
                        table(["Layer", *TYPES], rows)))


def thread_tables(layers: list[Layer]) -> str:
    gains = [(layer, layer.seconds / layer.two_thread_seconds) for layer in layers]
    each = table(["Layer", "Bound by", "Gain"],
                 [[layer.name, "compute" if layer.compute_bound else "memory", f"{gain:.2f}"]
                  for layer, gain in gains], text_columns=2)
    bound = [gain for layer, gain in gains if layer.compute_bound]
    if not bound:
        return each
    summary = figure_table({"Compute-bound layers, mean": f"{geometric_mean(bound):.2f}",
                            "Compute-bound layers, worst": f"{min(bound):.2f}"})
    return "\n\n".join((summary, each))


def harness_table(harness: Harness) -> str:
    replay, base = f"`replay` of {harness.layers} layers", harness.one_core_rate
    return figure_table({
        "`fuzz` on one core, cases a second": f"{base:,.0f}",
        "Gain of a second core, with `--jobs 1`": f"{harness.one_job_rate / base:.2f}",
        "Gain of a second core, with `--jobs 2`": f"{harness.two_job_rate / base:.2f}",
        f"{replay}, seconds": f"{harness.replay_seconds:.1f}",
        f"{replay}, GB": f"{harness.replay_bytes / 1e9:.2f}"})


@dataclass(frozen=True)
class Axis:
    """The chart's logarithmic axis of speed ratios, from 2^low to 2^high."""
    low: int
    high: int

    def place(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{escape(words)}</text>'


def vertical_line(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" class="{style}"/>'


def bar(axis: Axis, y: float, layer: Layer) -> list[str]:
    ratio = layer.fastest_peer.ratio
    left, right = sorted((axis.place(1), axis.place(ratio)))
    return [text(MARGIN, y, layer.name),
            f'<rect x="{left:.1f}" y="{y - BAR / 2}" width="{max(right - left, 1):.1f}" '
            f'height="{BAR}" class="{"faster" if ratio >= 1 else "slower"}"/>',
            text(WIDTH - MARGIN, y, f"{ratio:.2f}×", "value")]


def group(axis: Axis, top: float, title: str, layers: list[Layer]) -> list[str]:
    """A heading, a row for each layer, and an empty one."""
    mean = geometric_mean(layer.fastest_peer.ratio for layer in layers)
    first, end = top + ROW, top + ROW * (1 + len(layers))
    parts = [text(MARGIN, top + ROW / 2, f"{title.replace('`', '')}: mean {mean:.2f}×", "head")]
    parts += [vertical_line(axis.place(2**power), first, end, "grid" if power else "par")
              for power in range(axis.low, axis.high + 1)]
    for row, layer in enumerate(layers):
        parts += bar(axis, first + ROW * (row + 0.5), layer)
    return parts


def chart(layers: list[Layer]) -> str:
    """Each layer's speed over its peer's, as a bar that starts at 1, in SVG."""
    powers = [math.log2(layer.fastest_peer.ratio) for layer in layers]
    axis = Axis(min(-1, math.floor(min(powers))), max(1, math.ceil(max(powers))))
    title = "Speed of opt over the faster peer, in f32 on one thread"
    parts = [text(MARGIN, 22, title, "head"),
             text(MARGIN, 42, "Further right is faster.", "note")]
    top = TOP
    for heading, members in by_peer(layers).items():
        parts += group(axis, top, heading, members)
        top += ROW * (2 + len(members))
    parts += [text(axis.place(2**power), top - ROW / 4, f"{2**power:g}×", "tick")
              for power in range(axis.low, axis.high + 1)]
    return "\n".join((
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top + FOOT}" '
        f'viewBox="0 0 {WIDTH} {top + FOOT}" role="img">',
        f"<title>{title}</title>", f"<style>{STYLE}</style>",
        '<rect width="100%" height="100%" rx="6" class="paper"/>', *parts, "</svg>\n"))
