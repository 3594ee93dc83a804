"""The figures as Markdown."""
import os
from statistics import geometric_mean

from speed import goals
from speed.harness import Harness
from speed.layers import COMPUTE_BOUND, TYPES, Layer, Machine

Row = list[str]


def table(heads: Row, rows: list[Row], words: int = 1) -> str:
    """The first `words` columns are text, and the others numbers."""
    rule = "|" + "---|" * words + "--:|" * (len(heads) - words)
    head, *body = (f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |"
                   for row in (heads, *rows))
    return "\n".join((head, rule, *body))


def goal_table(rows: list[Row]) -> str:
    return table(["Figure", "Measured", "Goal", "Met"], rows)


def at_least(figure: str, value: float, goal: float, form: str = ".2f") -> Row:
    return [figure, format(value, form), f"≥ {goal:,}", "yes" if value >= goal else "**no**"]


def at_most(figure: str, value: float, goal: float, form: str = ".2f") -> Row:
    return [figure, format(value, form), f"≤ {goal:,}", "yes" if value <= goal else "**no**"]


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.2f}"


def machine_table(machine: Machine, compiler: str, layers: list[Layer]) -> str:
    peers = sorted({rival.version for layer in layers for rival in layer.rivals})
    return table(["Part", "As measured"], [
        ["CPU", f"{machine.cpu}, {len(os.sched_getaffinity(0))} cores"],
        ["FMA peak of one core, f32", f"{machine.flop_rate / 1e9:.1f} GFLOP/s"],
        ["Copy peak of one core", f"{machine.copy_rate / 1e9:.1f} GB/s"],
        ["Kernels", f"{machine.version}, built by {compiler}"],
        ["Peers", "; ".join(peers)]], words=2)


def peer_goals(layers: list[Layer]) -> list[Row]:
    rows = []
    for contest in goals.CONTESTS:
        ratios = [layer.fastest_rival.ratio for layer in contest.among(layers)]
        title = f"{' and '.join(f'`{op}`' for op in contest.ops)} over {contest.peer}"
        if ratios:
            rows.append(at_least(f"{title}, mean", geometric_mean(ratios), contest.mean))
        if ratios and contest.least:
            rows.append(at_least(f"{title}, worst layer", min(ratios), contest.least))
    return rows


def share_of_peak(layer: Layer, machine: Machine) -> str:
    seconds = layer.fastest_rival.opt_seconds
    if layer.op in COMPUTE_BOUND:
        return f"{layer.flops / seconds / machine.flop_rate:.0%} of FMA"
    return f"{layer.bytes / seconds / machine.copy_rate:.0%} of copy"


def peer_tables(layers: list[Layer], machine: Machine) -> str:
    rows = []
    for layer in layers:
        rival = layer.fastest_rival
        rows.append([f"`{layer.op}`", layer.name, rival.version.partition(",")[0],
                     milliseconds(rival.seconds), milliseconds(rival.opt_seconds),
                     f"{rival.ratio:.2f}", share_of_peak(layer, machine)])
    heads = ["Operator", "Layer", "Faster peer", "Peer, ms", "`opt`, ms", "Ratio", "Share of peak"]
    return "\n\n".join((goal_table(peer_goals(layers)),
                        "![Each layer's speed over its peer's](speed.svg)",
                        table(heads, rows, words=3)))


def type_tables(layers: list[Layer]) -> str:
    ratios = [{dtype: seconds / layer.seconds for dtype, seconds in layer.type_seconds.items()}
              for layer in layers]
    worst = max(ratio for of_layer in ratios for ratio in of_layer.values())
    rows = [[layer.name,
             *(f"{of_layer[dtype]:.2f}" if dtype in of_layer else "" for dtype in TYPES)]
            for layer, of_layer in zip(layers, ratios)]
    return "\n\n".join((goal_table([at_most("Time over f32, worst", worst, goals.TIME_OVER_F32)]),
                        table(["Layer", *TYPES], rows)))


def thread_tables(layers: list[Layer]) -> str:
    gains = [(layer, layer.seconds / layer.two_thread_seconds) for layer in layers]
    each = table(["Layer", "Bound by", "Gain"],
                 [[layer.name, "compute" if layer.op in COMPUTE_BOUND else "memory", f"{gain:.2f}"]
                  for layer, gain in gains], words=2)
    bound = [gain for layer, gain in gains if layer.op in COMPUTE_BOUND]
    if not bound:
        return each
    return "\n\n".join((goal_table([
        at_least("Compute-bound layers, mean", geometric_mean(bound), goals.THREAD_GAIN),
        at_least("Compute-bound layers, worst", min(bound), goals.THREAD_GAIN)]), each))


def harness_table(harness: Harness) -> str:
    replay = f"`replay` of {harness.layers} layers"
    return goal_table([
        at_least("`fuzz` on one core, cases a second", harness.one_core_rate,
                 goals.CASES_A_SECOND, ",.0f"),
        ["Gain of a second core, with `--jobs 1`",
         f"{harness.one_job_rate / harness.one_core_rate:.2f}", "", ""],
        at_least("Gain of a second core, with `--jobs 2`",
                 harness.two_job_rate / harness.one_core_rate, goals.JOB_GAIN),
        at_most(f"{replay}, seconds", harness.replay_seconds, goals.REPLAY_SECONDS, ".1f"),
        at_most(f"{replay}, GB", harness.replay_bytes / 1e9, goals.REPLAY_GIGABYTES)])
