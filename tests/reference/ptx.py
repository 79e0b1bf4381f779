"""An interpreter of the PTX that episcan's kernels compile to, written from NVIDIA's description of the instructions.

All threads of a launch advance together as NumPy arrays. An unknown instruction, a stray or misaligned access, a read
of unwritten memory, a matrix instruction that part of a warp skips, or a race in shared memory is an error.
"""

import operator
import re
from collections import defaultdict

import numpy as np

TYPES = {"b32": np.uint32, "u32": np.uint32, "s32": np.int32, "f32": np.float32, "pred": np.bool_}
TYPES |= {"b64": np.uint64, "u64": np.uint64, "s64": np.int64}
STORED = {"%r": np.uint32, "%f": np.uint32, "%rd": np.uint64, "%SPL": np.uint64, "%p": np.bool_}
MMA = "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
COPY = "cp.async.cg.shared.global"

_SET_BITS = np.array([value.bit_count() for value in range(1 << 16)], np.uint32)


def popcount(words):
    return _SET_BITS[words & 0xFFFF] + _SET_BITS[words >> 16]


def _shift(move):
    return lambda value, places: np.where(places < 8 * value.itemsize, move(value, places), 0).astype(value.dtype)


def _approximate_inverse(values):
    """As wrong as the instruction may be: one unit in the last place, up or down."""
    return np.nextafter(1 / values, np.where(values.view(np.uint32) & 1 << 22, 0, np.inf).astype(np.float32))


ARITHMETIC = {
    "mov": lambda value: value,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: (a.astype(np.float64) * b + c).astype(np.float32),
    "div": operator.floordiv,
    "rcp": _approximate_inverse,
    "neg": operator.neg,
    "abs": np.abs,
    "max": np.fmax,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "popc": popcount,
    "shl": _shift(operator.lshift),
    "shr": _shift(operator.rshift),
    "bfe": lambda value, start, size: value >> start & (1 << size) - 1,
}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
COMPARISONS |= {"geu": lambda a, b: ~(a < b), "gtu": lambda a, b: ~(a <= b), "leu": lambda a, b: ~(a > b)}


def matrix_product(a, b, c):
    """The m16n8k256 product of 1-bit matrices. Operands are [register, warp, lane].

    Lane 4g + t holds, of A, word t of rows g and g + 8 and then word t + 4 of both; of B, words t and t + 4 of
    column g; and of C, columns 2t and 2t + 1 of row g and then of row g + 8.
    """
    g, t = np.divmod(np.arange(32), 4)
    rows, columns = np.empty((a.shape[1], 16, 8), np.uint32), np.empty((a.shape[1], 8, 8), np.uint32)
    for register in range(4):
        rows[:, g + 8 * (register % 2), t + 4 * (register // 2)] = a[register]
    for register in range(2):
        columns[:, g, t + 4 * register] = b[register]
    shared = popcount(rows[:, :, None] & columns[:, None]).sum(3, dtype=np.uint32)
    return [c[register] + shared[:, g + 8 * (register // 2), 2 * t + register % 2] for register in range(4)]


class Memory:
    """Allocations of 32-bit words, far apart."""

    SPACING = 40

    def __init__(self):
        self.allocations = {}
        self._made = 0

    def allocate(self, size):
        assert size > 0 and size % 4 == 0
        self._made += 1
        self.allocations[self._made] = np.empty(size // 4, np.uint32), np.zeros(size // 4, bool)
        return self._made << self.SPACING

    def free(self, address):
        del self.allocations[address >> self.SPACING]

    def _locate(self, addresses, words, alignment):
        number = int(addresses[0]) >> self.SPACING
        assert number in self.allocations, "access to memory that is not allocated"
        values, written = self.allocations[number]
        offsets = addresses.astype(np.int64) - (number << self.SPACING)
        assert not (offsets % alignment).any(), "misaligned access"
        assert offsets.min() >= 0 and offsets.max() // 4 + words <= len(values), "access out of bounds"
        return values, written, offsets // 4 + np.arange(words)[:, None]

    def load(self, addresses, words, alignment=4):
        """The words [word, thread] from each thread's address."""
        values, written, places = self._locate(addresses, words, alignment)
        assert written[places].all(), "read of memory that nothing wrote"
        return values[places]

    def store(self, addresses, words, alignment=4):
        values, written, places = self._locate(addresses, len(words), alignment)
        assert len(np.unique(addresses)) == len(addresses), "two threads write one place"
        values[places], written[places] = words, True


class SharedMemory:
    """Each block's shared memory, in rows of four words that only asynchronous copies fill.

    A copy can be read once its thread has waited for it and the block has passed a barrier. A row can be filled again
    once the block has passed a barrier after reading it.
    """

    def __init__(self, blocks, size):
        self.rows = np.zeros((blocks, size // 16, 4), np.uint32)
        self.readable, self.in_use = np.zeros((2, blocks, size // 16), bool)
        self._batches, self._arrived = [[]], []

    def _locate(self, blocks, addresses):
        assert not (addresses % 16).any(), "misaligned access"
        assert addresses.max() // 16 < self.rows.shape[1], "access out of bounds"
        return blocks, addresses // 16

    def start_copy(self, blocks, addresses, words):
        at = self._locate(blocks, addresses)
        assert not self.in_use[at].any(), "a copy overwrites what another thread may be reading"
        self.rows[at], self.readable[at] = words.T, False
        self._batches[-1].append(at)

    def commit(self):
        self._batches.append([])

    def wait(self, unfinished):
        while len(self._batches) > unfinished + 1:
            self._arrived += self._batches.pop(0)

    def barrier(self):
        self.in_use[:] = False
        while self._arrived:
            self.readable[self._arrived.pop()] = True

    def load_matrices(self, blocks, addresses):
        """Register k of lane 4g + t gets word t of the row at the address of lane 8k + g."""
        at = self._locate(blocks, addresses)
        assert self.readable[at].all(), "read of a copy that may not have arrived"
        self.in_use[at] = True
        return self.rows[at].reshape(-1, 4, 32).transpose(1, 0, 2).reshape(4, -1)


class Program:
    """One kernel, cut into blocks of instructions that end where a branch or a label is."""

    def __init__(self, text):
        head, body = re.sub(r"//.*", "", text).split("\n{", 1)
        self.name = re.search(r"\.entry (\w+)", head)[1]
        self.target = int(re.search(r"\.target sm_(\d+)", head)[1])
        self.parameters = re.findall(r"\.param \.u64 (\w+)", head)
        self.most_threads = int(re.search(r"\.maxntid (\d+)", head)[1])
        self.private_bytes = sum(map(int, re.findall(r"\.local .*\[(\d+)\]", body)))
        self.shared_bytes = sum(map(int, re.findall(r"\.shared .*? shared\[(\d+)\]", body)))
        self.blocks, self.labels = [[]], {}
        for label, statement in re.findall(r"(\$\w+):|([@.a-z][^;]*);", body):
            if label:
                self.labels[label] = len(self.blocks)
            elif not statement.startswith("."):
                guard, name, operands = re.match(r"(?:@(%p\d+)\s+)?(\S+)(.*)", statement, re.DOTALL).groups()
                self.blocks[-1].append((guard, name, re.findall(r"\[.*?\]|[^\s,{}]+", operands)))
            if label or re.search(r"\b(bra|ret)\b", statement):
                self.blocks.append([])

    def run(self, memory, arguments, grid, threads):
        assert threads <= self.most_threads and grid[0] > 0 and 0 < grid[1] < 1 << 16
        with np.errstate(all="ignore"):
            _Launch(self, memory, dict(zip(self.parameters, arguments, strict=True)), grid, threads).run()


class _Launch:
    def __init__(self, program, memory, arguments, grid, threads):
        self.program, self.memory, self.arguments = program, memory, arguments
        y, x, thread = np.indices((grid[1], grid[0], threads), np.uint32).reshape(3, -1)
        self.size = len(thread)
        self.registers = {"%tid.x": thread, "%ctaid.x": x, "%ctaid.y": y}
        self.private = Memory()
        # Each thread's private array is followed by a gap, which catches an index that runs over.
        base = self.private.allocate(4 + 2 * self.size * program.private_bytes)
        starts = base + 2 * program.private_bytes * np.arange(self.size)
        self.registers["__local_depot0"] = starts.astype(np.uint64)
        self.constants = {}
        self.threads, self.shared = threads, SharedMemory(grid[0] * grid[1], program.shared_bytes)

    def run(self):
        """The earliest block that has threads waiting goes next, so that threads meet again after a branch."""
        waiting = defaultdict(list, {0: [np.arange(self.size)]})
        while waiting:
            index = min(waiting)
            self.active, self.fresh, self.changed = np.sort(np.concatenate(waiting.pop(index))), {}, set()
            following = {index + 1: self.active}
            for guard, name, operands in self.program.blocks[index]:
                if name.startswith("bra"):
                    taken = self.get(guard, "pred") if guard else np.ones(len(self.active), bool)
                    waiting[self.program.labels[operands[0]]].append(self.active[taken])
                    following = {index + 1: self.active[~taken]}
                elif name == "ret":
                    following = {}
                elif name == COPY:
                    self.start_copy(self.get(guard, "pred"), *operands)
                else:
                    assert guard is None
                    self.execute(name, operands)
            for name in self.changed:
                if name not in self.registers:
                    self.registers[name] = np.ones(self.size, self.fresh[name].dtype)
                self.registers[name][self.active] = self.fresh[name]
            for block, threads in following.items():
                waiting[block].append(threads)
            waiting = defaultdict(list, {block: parts for block, parts in waiting.items() if any(map(len, parts))})

    def get(self, operand, kind):
        if operand[0] in "%_":
            if operand not in self.fresh:
                self.fresh[operand] = self.registers[operand][self.active]
            return self.fresh[operand].view(TYPES[kind])
        if (operand, kind) not in self.constants:
            number = int(operand[2:], 16) if operand.startswith("0f") else int(operand)
            bits = np.array([number]).astype(np.uint64 if kind[1:] == "64" else bool if kind == "pred" else np.uint32)
            self.constants[operand, kind] = np.repeat(bits.view(TYPES[kind]), self.size)
        return self.constants[operand, kind][: len(self.active)]

    def set(self, register, value):
        self.fresh[register] = value.view(STORED[register.rstrip("0123456789")])
        assert self.fresh[register].shape == self.active.shape
        self.changed.add(register)

    def address(self, operand):
        register, _, offset = operand.strip("[]").partition("+")
        return (self.get(register, "s64") + int(offset or 0)).view(np.uint64)

    def execute(self, name, operands):
        verb, *modifiers, kind = name.split(".")
        out, *sources = operands or [None]
        if verb in ("cp", "bar", "ldmatrix"):
            self.use_shared_memory(name, operands)
        elif sources == ["shared"]:
            self.set(out, self.get("0", kind))
        elif name == MMA:
            assert self.program.target >= 80
            self.require_whole(32)
            values = np.array([self.get(operand, "b32") for operand in operands[4:]]).reshape(10, -1, 32)
            for register, value in zip(operands[:4], matrix_product(*np.split(values, [4, 6])), strict=True):
                self.set(register, value.ravel())
        elif name.startswith("ld.param"):
            self.set(out, self.get(str(self.arguments[sources[0].strip("[]")]), kind))
        elif verb in ("ld", "st"):
            self.access(verb, {"global": self.memory, "local": self.private}[modifiers[0]], kind, operands)
        elif name == "atom.global.add.u64":
            address = np.unique(self.address(sources[0]))
            before = self.memory.load(address, 2, 8).ravel().view(np.uint64).item()
            # No order is promised, so the last thread goes first.
            totals = np.cumsum(self.get(sources[1], kind)[::-1])[::-1] + np.uint64(before)
            self.memory.store(address, totals[:1].view(np.uint32)[:, None], 8)
            self.set(out, totals - self.get(sources[1], kind))
        elif name == "mov.b64" and len(operands) == 3:
            halves = self.get(operands[2], kind).view(np.uint32).reshape(-1, 2).T
            for register, half in zip(operands[:2], halves, strict=True):
                if register != "_":
                    self.set(register, half.copy())
        elif verb == "cvt":
            self.set(out, self.get(sources[0], kind).astype(TYPES[modifiers[-1]]))
        elif verb == "setp":
            self.set(out, COMPARISONS[modifiers[0]](*(self.get(source, kind) for source in sources)))
        elif verb == "selp":
            self.set(out, np.where(self.get(sources[2], "pred"), *(self.get(source, kind) for source in sources[:2])))
        else:
            assert set(modifiers) <= {"lo", "wide", "rn", "approx", "ftz"}, name
            kinds = [kind, "u32"] if verb in ("shl", "shr") else [kind] * len(sources)
            result = TYPES[kind[0] + "64" if "wide" in modifiers else kind]
            values = (self.get(*source).astype(result, copy=False) for source in zip(sources, kinds, strict=True))
            self.set(out, ARITHMETIC[verb](*values))

    def require_whole(self, threads):
        sizes = np.bincount(self.active // threads)
        assert np.isin(sizes, (0, threads)).all(), "part of a warp or block is elsewhere"

    def start_copy(self, wanted, target, source, size):
        assert self.program.target >= 80 and size == "16"
        blocks, targets, sources = (
            self.active // self.threads,
            self.get(target.strip("[]"), "u32"),
            self.address(source),
        )
        allocations = sources >> np.uint64(Memory.SPACING)
        for chosen in wanted & (allocations == np.unique(allocations[wanted])[:, None]):
            self.shared.start_copy(blocks[chosen], targets[chosen], self.memory.load(sources[chosen], 4, 16))

    def use_shared_memory(self, name, operands):
        self.require_whole(self.threads)
        if name == "ldmatrix.sync.aligned.m8n8.x4.shared.b16":
            values = self.shared.load_matrices(self.active // self.threads, self.get(operands[4].strip("[]"), "u32"))
            for register, value in zip(operands[:4], values, strict=True):
                self.set(register, value)
        elif name == "cp.async.commit_group":
            self.shared.commit()
        elif name == "cp.async.wait_group":
            self.shared.wait(int(operands[0]))
        else:
            assert name == "bar.sync", name
            self.shared.barrier()

    def access(self, verb, memory, kind, operands):
        words = np.dtype(TYPES[kind]).itemsize // 4
        size = words * (len(operands) - 1)
        if verb == "st":
            values = np.array([self.get(operand, kind) for operand in operands[1:]]).T.copy().view(np.uint32)
            memory.store(self.address(operands[0]), values.T, 4 * size)
        else:
            values = memory.load(self.address(operands[-1]), size, 4 * size).T.copy().view(TYPES[kind])
            for register, value in zip(operands[:-1], values.T, strict=True):
                self.set(register, value.copy())
