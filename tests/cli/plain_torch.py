"""For a test's Python target: install() keeps PyTorch off its kernels for particular CPUs.

Those have faults that differ from CPU to CPU. Each call below keeps its meaning, but runs on dense
float64 copies, which only the library's plain loops and BLAS take. ENVIRONMENT keeps those two at
their baseline, and must be set before the import of PyTorch.
"""
from importlib import import_module

ENVIRONMENT = {"ATEN_CPU_CAPABILITY": "default", "OPENBLAS_CORETYPE": "Prescott",
               "MKL_CBWR": "COMPATIBLE"}


def widen(owner, name):
    torch, real = import_module("torch"), getattr(owner, name)

    def call(*arguments, **options):
        wide = [each.double().contiguous() if torch.is_tensor(each) else each for each in arguments]
        return real(*wide, **options).to(arguments[0].dtype)
    setattr(owner, name, call)


def install():
    functional = import_module("torch.nn.functional")
    for name in ("conv2d", "conv3d", "grid_sample", "softmax", "layer_norm", "rms_norm",
                 "scaled_dot_product_attention"):
        if hasattr(functional, name):
            widen(functional, name)
    for name in "mm", "addmm", "bmm", "baddbmm":
        widen(import_module("torch"), name)
