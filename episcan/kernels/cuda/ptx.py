"""Writing a GPU kernel with the operators of the CPU's screens, and turning it into PTX.

A thread's value is a Lanes of width one, so the bounds in `bounds` serve both processors unchanged.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils

from episcan.kernels.lanes import FLOAT, INDEX, INT32, Lanes

ENTRY = "episcan"
WARP = 32
TENSOR_TARGET, OLDEST_TARGET = 80, 60
"""Compute capabilities: the first with the 1-bit matrix instruction, and the first that the other kernels serve."""

_TRIPLE = "nvptx64-nvidia-cuda"
_GLOBAL_MEMORY = 1


class Kernel(ir.IRBuilder):
    """One kernel being written. All its parameters are 64 bits wide: addresses, or numbers that fit 32 bits."""

    has_small_counts = False
    """Whether every integer that becomes a float is below 2**23."""

    def __init__(self, parameters: Sequence[str], threads: int, blocks_at_once: int = 1) -> None:
        """Registers are rationed so that a multiprocessor holds `blocks_at_once` blocks of `threads` threads."""
        module = ir.Module()
        module.triple = _TRIPLE
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INDEX] * len(parameters)), ENTRY)
        for key, value in ("kernel", 1), ("maxntidx", threads), ("minctasm", blocks_at_once):
            module.add_named_metadata("nvvm.annotations", [function, key, INT32(value)])
        super().__init__(function.append_basic_block())
        self._parameters = dict(zip(parameters, function.args, strict=True))

    def lanes(self, scalar: ir.Value | int) -> Lanes:
        return Lanes.splat(self, INT32(scalar) if isinstance(scalar, int) else scalar, 1)

    def scalar(self, lanes: Lanes | int) -> ir.Value:
        return INT32(lanes) if isinstance(lanes, int) else self.extract_element(lanes.value, INT32(0))

    def number(self, parameter: str) -> Lanes:
        return self.lanes(self.trunc(self._parameters[parameter], INT32))

    def array(self, parameter: str, element: ir.Type = INT32) -> "Place":
        return Place(self, self.inttoptr(self._parameters[parameter], element.as_pointer(_GLOBAL_MEMORY)))

    def private_array(self, size: int) -> "Place":
        return Place(self, cgutils.alloca_once(self, INT32, size))

    def intrinsic(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, signature, f"llvm.{name}"), arguments)

    def register(self, name: str) -> Lanes:
        """A special register, such as tid.x."""
        return self.lanes(self.intrinsic(f"nvvm.read.ptx.sreg.{name}", INT32))

    def is_below(self, left: Lanes | int, right: Lanes | int) -> ir.Value:
        return self.icmp_unsigned("<", self.scalar(left), self.scalar(right))

    def popcount(self, word: Lanes) -> Lanes:
        return self.lanes(self.ctpop(self.scalar(word)))

    def and_popcount(self, rows: Sequence[Lanes], columns: Sequence[Lanes], counts: Sequence[Lanes]) -> list[Lanes]:
        """A whole warp adds to 16 x 8 `counts` the bits that 16 `rows` share with 8 `columns`, each of 256 bits."""
        operands = map(self.scalar, [*rows, *columns, *counts])
        result = self.intrinsic("nvvm.mma.and.popc.m16n8k256.row.col.b1", ir.LiteralStructType([INT32] * 4), *operands)
        return [self.lanes(self.extract_value(result, index)) for index in range(4)]

    def _instruction(self, text: str, constraints: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
        """PTX as it stands, for instructions whose intrinsics differ between versions of LLVM."""
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        call = self.asm(signature, text, constraints, operands, side_effect=True)
        call.attributes.add("convergent")
        return call

    def shared_memory(self, size: int) -> Lanes:
        """The address of `size` bytes that the threads of a block share. A kernel may ask for this once."""
        return self.lanes(self._instruction(f".shared .align 128 .b8 shared[{size}]; mov.u32 $0, shared;", "=r", INT32))

    def start_copy(self, shared_address: Lanes, source: "Place", condition: ir.Value) -> None:
        """If `condition` holds, start to copy four words into shared memory, in the batch that `commit_copies` ends."""
        operands = self.scalar(shared_address), self.ptrtoint(source.pointer, INDEX), condition
        self._instruction("@$2 cp.async.cg.shared.global [$0], [$1], 16;", "r,l,b", ir.VoidType(), *operands)

    def commit_copies(self) -> None:
        self._instruction("cp.async.commit_group;", "", ir.VoidType())

    def await_copies(self, unfinished: int) -> None:
        """Wait until every thread of the block is here, and only its latest `unfinished` batches are under way."""
        self._instruction(f"cp.async.wait_group {unfinished}; bar.sync 0;", "", ir.VoidType())

    def load_matrices(self, shared_address: Lanes) -> list[Lanes]:
        """A whole warp loads 32 rows of four words, of which each thread names one.

        Result k of thread 4g + t is word t of the row that thread 8k + g named.
        """
        text = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];"
        four = self._instruction(text, "=r,=r,=r,=r,r", ir.LiteralStructType([INT32] * 4), self.scalar(shared_address))
        return [self.lanes(self.extract_value(four, index)) for index in range(4)]

    def fdiv(self, left: ir.Value, right: ir.Value, **options: Any) -> ir.Value:
        """Division in two instructions. It errs by 1.5 units in the last place, of the 80 that the bounds allow."""
        inverse = self.intrinsic("nvvm.rcp.approx.ftz.f", FLOAT, self.extract_element(right, INT32(0)))
        return self.fmul(left, self.lanes(inverse).value, **options)

    def sitofp(self, count: ir.Value, floats: ir.Type) -> ir.Value:
        """A small count becomes a float's mantissa, which spares the slow unit that also divides."""
        if not self.has_small_counts:
            return super().sitofp(count, floats)
        biased = self.bitcast(self.or_(count, self.lanes(0x4B000000).value), floats)
        return self.fsub(biased, self.lanes(FLOAT(2**23)).value)

    def select(self, condition: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
        """Turns `Lanes.maximum`, which is spelled to suit x86, into the card's single instruction."""
        if getattr(condition, "op", None) == "ogt" and list(condition.operands) == [left, right]:
            return self.intrinsic("maxnum.v1f32", left.type, left, right)
        return super().select(condition, left, right)

    @contextlib.contextmanager
    def counting(self, start: Lanes | int, stop: Lanes | int) -> Iterator[Lanes]:
        """Emit a loop over range(start, stop)."""
        with cgutils.for_range_slice(self, self.scalar(start), self.scalar(stop), INT32(1)) as (index, _):
            yield self.lanes(index)

    @contextlib.contextmanager
    def each_bit(self, word: Lanes) -> Iterator[Lanes]:
        """Emit a loop over the positions of a word's set bits."""
        slot = cgutils.alloca_once_value(self, self.scalar(word))
        with self.counting(0, self.popcount(word)):
            left = self.load(slot)
            self.store(self.and_(left, self.sub(left, INT32(1))), slot)
            yield self.lanes(self.cttz(left, cgutils.true_bit))

    def finish(self, target: int) -> bytes:
        """The kernel's PTX, which a driver compiles for any card of capability `target` or later."""
        self.ret_void()
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
        machine = binding.Target.from_triple(_TRIPLE).create_target_machine(f"sm_{target}", "+ptx71", opt=2)
        self.module.data_layout = str(machine.target_data)
        module = binding.parse_assembly(str(self.module))
        module.verify()
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = tuning.loop_vectorization = False
        passes = binding.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_assembly(module).encode()


class Place:
    """A place in an array of the card's memory."""

    def __init__(self, kernel: Kernel, pointer: ir.Value) -> None:
        self._kernel = kernel
        self.pointer = pointer

    def __add__(self, offset: Lanes | int) -> "Place":
        kernel = self._kernel
        return Place(kernel, kernel.gep(self.pointer, [kernel.zext(kernel.scalar(offset), INDEX)], inbounds=True))

    def unless(self, condition: ir.Value, other: "Place") -> "Place":
        """This place, or `other` in the threads where `condition` holds."""
        return Place(self._kernel, self._kernel.select(condition, other.pointer, self.pointer))

    def get(self) -> Lanes:
        return self._kernel.lanes(self._kernel.load(self.pointer))

    def get_words(self, count: int) -> list[Lanes]:
        """Two or four words in one load, from an address that is a multiple of their size."""
        kernel, vector = self._kernel, ir.VectorType(INT32, count)
        words = kernel.load(kernel.bitcast(self.pointer, vector.as_pointer(_GLOBAL_MEMORY)), align=4 * count)
        return [kernel.lanes(kernel.extract_element(words, INT32(index))) for index in range(count)]

    def set(self, value: Lanes) -> None:
        self._kernel.store(self._kernel.scalar(value), self.pointer)

    def take_ticket(self) -> Lanes:
        """Add one to a counter that all threads share, and return what it held."""
        one = self.pointer.type.pointee(1)
        return self._kernel.lanes(self._kernel.atomic_rmw("add", self.pointer, one, "monotonic"))
