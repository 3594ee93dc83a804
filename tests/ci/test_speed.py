"""The tables and chart of ci/bench, on made-up times; and the gate of ci/neon and ci/threads."""
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "ci/measure"))

from bench import report  # noqa: E402
from bench.timing import PEERS, Layer, Machine, PeerTime, find_layers  # noqa: E402

LAYERS = [
    Layer(Path("conv2d/a<b.json"), seconds=1, flops=50, type_seconds={"f16": 1.5},
          two_thread_seconds=0.5, peer_times=[PeerTime("old", 16, 1), PeerTime("new, avx2", 8, 1)]),
    Layer(Path("conv3d/slow.json"), seconds=2, flops=50, type_seconds={"i8": 1},
          two_thread_seconds=2, peer_times=[PeerTime("old", 1, 2), PeerTime("new", 3, 2)])]


def test_each_layer_meets_its_faster_peer():
    text = report.peer_tables(LAYERS, Machine(flop_rate=100))
    assert "mean | 2.00 |\n" in text
    assert "worst layer | 0.50 |\n" in text
    assert "| new | 8,000.00 | 1,000.00 | 8.00 | 50% of FMA |" in text


def test_every_layer_of_the_corpus_has_a_peer():
    assert {layer.op for layer in find_layers([])} == {op for ops in PEERS for op in ops}


def test_a_product_with_little_work_for_its_bytes_is_set_against_the_copy_peak():
    layer = Layer(Path("matmul/decode.json"), flops=50, bytes=25, peer_times=[PeerTime("a", 2, 1)])
    text = report.peer_tables([layer], Machine(flop_rate=100, copy_rate=100))
    assert "`matmul` over oneDNN and PyTorch, mean | 2.00 |\n" in text
    assert "| 25% of copy |" in text


def test_the_worst_layer_is_reported():
    assert "worst | 1.50 |\n" in report.type_tables(LAYERS)
    assert "worst | 1.00 |\n" in report.thread_tables(LAYERS)


def test_bars_are_logarithmic_and_names_stay_text():
    svg = ElementTree.fromstring(report.chart(LAYERS))
    widths = {part.get("class"): part.get("width") for part in svg}
    assert float(widths["faster"]) == pytest.approx(3 * float(widths["slower"]), abs=0.5)
    assert "a<b" in svg.itertext()


@pytest.mark.parametrize("hints, status", [("isa=scalar", 0), ("isa=scalar,generic16", 1)])
def test_every_case_must_take_the_path(build_dir, tmp_path, hints, status):
    run = subprocess.run([ROOT / "ci/took-path", "isa_scalar", build_dir / "tilediff", "fuzz",
                          "--cases", "40", "--only", hints, "--out", tmp_path])
    assert run.returncode == status
