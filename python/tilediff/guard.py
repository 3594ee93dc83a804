"""Guards the memory that the harness cannot: arrays that a kernel allocates, and copies on DEVICE.

This file is copied into emitted tests, as tensors.py is.
"""
from __future__ import annotations

import linecache
import os
import re
import sys
import types
import weakref
from collections import Counter
from typing import Any, Callable

import numpy as np

from .allocators import Allocators
from .canaries import DEVICE_MARGIN, FENCE, HOST_MARGIN, OTHER_POISON_BYTE, POISON_BYTE
from .canaries import Block, Lease, is_far, map_fenced, span_of
from .tensors import TYPE_CODES, Memory, Refusal, StrayWrite, Tensors

# A guarded array costs microseconds and three memory mappings, so a loop or a cache that makes
# thousands gets ordinary ones. These limit the arrays that one line makes in a call, those that
# exist at once, and those from earlier calls that are still checked.
MAX_PER_LINE, MAX_ALIVE, MAX_KEPT = 32, 2048, 32

RESIZES = re.compile(r"\.resize(_|_as_)?\(")
CANNOT_RESIZE = re.compile("storage that is not resizable|it does not own its data")

# Gets where a block's lower fence and its array start, where its upper fence ends, and its name.
NoteFences = Callable[[int, int, int, str], None]


def open_device(setting: object, torch: Any) -> Any:
    """The device that DEVICE names. Any other use of that name is the module's own business."""
    if not torch or not isinstance(setting, (str, torch.device)):
        return None
    try:
        probe = torch.zeros(1, device=setting)
        probe.cpu()
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise Refusal(f"DEVICE is {setting!r}, which PyTorch cannot use: {reason}") from None
    return probe.device


class Guard:
    """For each call: `begin`, then `view` for each tensor that the kernel takes, then `run`."""

    def __init__(self, tensors: Tensors, device: object) -> None:
        self.tensors = tensors
        self.torch: Any = tensors.torch
        self.device = open_device(device, self.torch)
        self.allocators = Allocators()
        self.host_blocks: list[tuple[Block, weakref.ref[Lease]]] = []
        self.spare: list[Any] = []  # mappings of the smallest size
        self.leases: weakref.WeakSet[Lease] = weakref.WeakSet()
        self.resizes: dict[str, bool] = {}  # by source file
        self.begin({})

    def begin(self, outputs: dict[str, Memory], note: NoteFences | None = None) -> None:
        self.outputs, self.note = outputs, note
        self.device_blocks: list[Block] = []
        self.copies: list[tuple[Block, Any]] = []  # each with the host memory that it mirrors
        self.before: list[tuple[Any, Any]] = []  # memory that the kernel fills, and what it held
        self.counts: Counter[tuple[str, int]] = Counter()
        self.serial = 0
        # The harness repeats a call with another poison where the first is also a legal value.
        is_repeat = any(0 not in memory.shape and TYPE_CODES[memory.dtype][-1] == "1" and
                        (np.asarray(memory).view(np.uint8) == OTHER_POISON_BYTE).all()
                        for memory in outputs.values())
        self.poison_byte = OTHER_POISON_BYTE if is_repeat else POISON_BYTE
        self.spare += [block.bits.view(np.uint8) for block, lease in self.host_blocks
                       if not lease() and block.bits.nbytes == 3 * HOST_MARGIN]
        self.host_blocks = [each for each in self.host_blocks if each[1]()][-MAX_KEPT:]

    def view(self, name: str, memory: Memory) -> Any:
        """The tensor that the kernel gets: a view of `memory`, or a copy on the device."""
        tensor = self.tensors.view(memory)
        far = self.device and is_far(tensor.shape, tensor.stride())
        if far and self.device.type != "cpu":
            raise NotImplementedError(f"a far view's gaps would take gigabytes on {self.device}")
        if far or not self.device:
            if name in self.outputs:
                self.before.append((np.asarray(memory), np.array(memory)))
            return tensor
        size = tensor.element_size()
        count = span_of(tensor.shape, tensor.stride()) + 1 if tensor.numel() else 0
        span = Memory("int8", tensor.data_ptr(), [count * size], [1])
        host = (self.torch.from_numpy(np.asarray(span).view(f"i{size}")) if count
                else self.torch.empty(0))
        block, flat = self.device_block(size, count, memory.dtype)
        block.name = name
        block.elements.copy_(host)
        self.copies.append((block, host))
        self.before.append((block.elements, host))
        return flat.view(tensor.dtype).as_strided(tensor.shape, tensor.stride())

    def device_block(self, size: int, count: int, dtype: str) -> tuple[Block, Any]:
        """Also gives the elements, in a storage that starts and ends with them."""
        torch, margin = self.torch, DEVICE_MARGIN // size
        bits = torch.empty(count + 2 * margin, dtype=getattr(torch, f"int{8 * size}"),
                           device=self.device)
        self.serial += 1
        block = Block(bits, margin, count, dtype, self.serial)
        self.device_blocks.append(block)
        return block, torch.from_dlpack(block.elements) if count else block.elements

    def host_block(self, size: int, count: int, dtype: str) -> tuple[Block, Any]:
        fits = self.spare and count * size <= HOST_MARGIN
        memory = self.spare.pop() if fits else map_fenced(count * size)
        self.serial += 1
        block = Block(memory.view(f"i{size}"), HOST_MARGIN // size, count, dtype, self.serial)
        lease = Lease(block)
        self.leases.add(lease)
        self.host_blocks.append((block, weakref.ref(lease)))
        return block, np.asarray(lease)

    def note_fences(self, block: Block) -> None:
        if self.note:
            start = block.bits.ctypes.data
            self.note(start - FENCE, start + HOST_MARGIN, start + block.bits.nbytes + FENCE,
                      block.label(block.name))

    def is_due(self, caller: types.FrameType) -> bool:
        """Guarded memory cannot grow, so a file that resizes arrays keeps ordinary ones."""
        file = caller.f_code.co_filename
        if file not in self.resizes:
            self.resizes[file] = bool(RESIZES.search("".join(linecache.getlines(file))))
        self.counts[file, caller.f_lineno] += 1
        return (not self.resizes[file] and self.counts[file, caller.f_lineno] <= MAX_PER_LINE
                and len(self.leases) < MAX_ALIVE)

    def adopt(self, made: Any, function: str, caller: types.FrameType) -> Any:
        """Moves a new array between canaries. An `empty` one is filled with poison."""
        torch = sys.modules.get("torch")
        if type(made) is np.ndarray:
            is_plain = made.size and (made.dtype.kind in "fiub" or "float" in made.dtype.name)
            if not is_plain or made.itemsize > 8 or not self.is_due(caller):
                return made
            block, flat = self.host_block(made.itemsize, made.size, made.dtype.name)
            moved: Any = np.ndarray(made.shape, made.dtype, flat, strides=made.strides)
        elif torch and is_plain_tensor(made, torch) and self.is_due(caller):
            layout = (made.element_size(), span_of(made.shape, made.stride()) + 1,
                      str(made.dtype).removeprefix("torch."))
            if made.device == self.device:
                block, flat = self.device_block(*layout)
            elif made.device.type == "cpu":
                block, flat = self.host_block(*layout)
                flat = torch.from_numpy(flat)
            else:
                return made
            moved = flat.view(made.dtype).as_strided(made.shape, made.stride())
        else:
            return made
        file = os.path.basename(caller.f_code.co_filename)
        block.origin = f"{function} at {file}:{caller.f_lineno}"
        if isinstance(block.bits, np.ndarray):
            self.note_fences(block)
        if "empty" in function:
            is_byte = block.size == 1 and "bool" not in str(made.dtype)
            block.elements[:] = self.poison_byte if is_byte else block.poison
        else:
            moved[...] = made if type(made) is np.ndarray else made.data
        if type(made) is np.ndarray:
            return moved
        made.data = moved  # for autograd it stays a leaf, and is no view
        return made

    def run(self, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """`work` calls the kernel, and gives its results as NumPy arrays. A StrayWrite takes the
        place of any other exception."""
        self.allocators.install()
        for block, _ in self.host_blocks:
            self.note_fences(block)
        results: dict[str, Any] = {}
        self.allocators.adopt = self.adopt
        try:
            results = work()
        except (RuntimeError, ValueError) as error:
            if not (self.counts and CANNOT_RESIZE.search(str(error))):
                raise
            # Something else grows an array, such as an operator with out=.
            self.resizes.update({file: True for file, _ in self.counts})
            for memory, contents in self.before:
                memory[...] = contents
            results = work()
        finally:
            self.allocators.adopt = None
            self.inspect(results)
        return results

    def synchronise(self) -> None:
        """Waits for the device. After a fault, a GPU is of no more use to this process."""
        if self.device and self.device.type != "cpu":
            try:
                getattr(self.torch, self.device.type).synchronize(self.device)
            except RuntimeError as error:
                print(error, file=sys.stderr, flush=True)
                os._exit(1)

    def inspect(self, results: dict[str, Any]) -> None:
        self.synchronise()
        for block, host in self.copies:
            host.copy_(block.elements)  # where outputs are judged, and changed inputs found
        blocks = [*self.device_blocks, *(block for block, _ in self.host_blocks)]
        faults = [(block, text) for block in blocks if (text := block.stray_write())]
        if faults:
            block, text = faults[0]
            is_on_host = isinstance(block.bits, np.ndarray) or block.bits.device.type == "cpu"
            name = next((name for name, array in results.items() if is_on_host and
                         np.may_share_memory(array, np.asarray(block.elements))), block.name)
            raise StrayWrite(f"{text} of {block.label(name)}")


def is_plain_tensor(made: Any, torch: Any) -> bool:
    """Whether it is dense, real, not empty and no far view, and has memory, unlike the tensors
    within vmap."""
    if type(made) is not torch.Tensor or made.layout != torch.strided or made.is_nested:
        return False
    try:
        return bool(made.data_ptr()) and not (made.is_complex() or made.is_quantized
                                              or is_far(made.shape, made.stride()))
    except RuntimeError:
        return False
