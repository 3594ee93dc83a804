"""The cases of faults in Triton libraries are sound: PyTorch itself passes them."""
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "docs/confirm/triton"
MODULE = f"""\
import sys
sys.path.insert(0, {str(FOLDER)!r})
from operators import TENSORS, argmax, cross_entropy, group_norm, layer_norm_3d, total_variation
PROFILE = "dtype=f32,f16"
argmax.kernel(lambda x: argmax(x))
cross_entropy.kernel(grad=True)(lambda x, t: cross_entropy(x, t))
group_norm.kernel(grad=True)(lambda x, w, b, g: group_norm(x, w, b, g))
layer_norm_3d.kernel(grad=True)(lambda x, w, b: layer_norm_3d(x, w, b))
total_variation.kernel(grad=True)(lambda p, q: total_variation(p, q))
"""


def test_pytorch_passes_every_case(report, tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    run = report(0, "replay", FOLDER, "--target", "mine.py", "--python", sys.executable)
    assert (run["cases"], run["declined"]) == (len(list(FOLDER.glob("*.json"))), 0)
