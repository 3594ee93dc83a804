"""What each figure should reach."""
from dataclasses import dataclass

from speed.layers import CONVOLUTIONS, Layer


@dataclass(frozen=True)
class Contest:
    """Operators that share a peer. The goals are opt's speed over the peer's."""
    ops: tuple[str, ...]
    peer: str
    mean: float
    least: float = 0

    def among(self, layers: list[Layer]) -> list[Layer]:
        return [layer for layer in layers if layer.op in self.ops]


CONTESTS = (Contest(CONVOLUTIONS, "oneDNN", mean=0.9, least=0.6),
            Contest(("deform_conv2d",), "torchvision", mean=5),
            Contest(("ms_deform_attn",), "PyTorch", mean=15),
            Contest(("reflection_pad3d_grad",), "PyTorch", mean=3))
TIME_OVER_F32 = 1.2
THREAD_GAIN = 1.7
CASES_A_SECOND = 5000
JOB_GAIN = 1.8
REPLAY_SECONDS = 30
REPLAY_GIGABYTES = 2
