"""How genotypes lie on the card, and the kernel that puts them so.

Samples are sorted by class, and each class is padded to whole steps of 256. The bits of 16 SNPs in one step and plane
form a fragment [half of the step, SNP, word], which is what one matrix instruction reads.
Fragments are stored [labelling, group of 16 SNPs, step, plane]; a labelling is the true status, or a shuffle of it.
"""

from episcan.kernels.cuda.ptx import OLDEST_TARGET, Kernel, Place
from episcan.kernels.lanes import Lanes, Variable

GROUP = 16
STEP_SAMPLES = 256
STEP_WORDS = STEP_SAMPLES // 32
FRAGMENT_WORDS = GROUP * STEP_WORDS
HALF_STEP_WORDS = STEP_WORDS // 2
BLOCK_SNPS = 64
"""The card holds SNPs in multiples of this."""
TOTALS_WORDS = 8
"""A SNP's totals under one labelling: by class, its genotypes from the commonest down, then its missing calls."""

PACK_PARAMETERS = (
    *("masks", "slots", "everyone", "cases", "fragments", "totals"),
    *("snps", "words", "control_steps", "steps"),
)


def word_in_fragments(word: Lanes, planes: int) -> Lanes:
    """Where a word of a group's first SNP lies, in its first plane."""
    return word / STEP_WORDS * (planes * FRAGMENT_WORDS) + (word >> 2 & 1) * (FRAGMENT_WORDS // 2) + (word & 3)


def _pack_class(kernel: Kernel, masks: list[Place], status: int, out: Place, totals: Place) -> None:
    words, zero = kernel.number("words"), kernel.lanes(0)
    cases = kernel.array("cases") + kernel.register("ctaid.y") * words
    first, stop = (zero, kernel.number("control_steps"), kernel.number("steps"))[status : status + 2]
    position = Variable(first * STEP_SAMPLES)
    pending, sizes = [Variable(zero) for _ in masks], [Variable(zero) for _ in masks]

    def flush(word: Lanes) -> None:
        for plane, bits in enumerate(pending):
            (out + word_in_fragments(word, len(masks)) + plane * FRAGMENT_WORDS).set(bits.get())
            sizes[plane].set(sizes[plane].get() + kernel.popcount(bits.get()))
            bits.set(zero)

    with kernel.counting(0, words) as word:
        members = (cases + word).get() if status else (cases + word).get() ^ (kernel.array("everyone") + word).get()
        sources = [(mask + word).get() for mask in masks]
        with kernel.each_bit(members) as bit:
            at = position.get()
            for bits, source in zip(pending, sources, strict=True):
                bits.set(bits.get() | (source >> bit & 1) << (at & 31))
            position.set(at + 1)
            with kernel.if_then(kernel.is_below(30, at & 31), likely=False):
                flush(at >> 5)
    with kernel.counting(position.get() >> 5, stop * STEP_WORDS) as word:
        flush(word)
    rare = [size.get() for size in sizes] + [zero] * (3 - len(masks))
    for rank, total in enumerate([position.get() - first * STEP_SAMPLES - rare[0] - rare[1] - rare[2], *rare]):
        (totals + (status * 4 + rank)).set(total)


def pack_ptx(planes: int) -> bytes:
    """The kernel that makes fragments and totals from `masks` [slot, plane, word] and `cases` [labelling, word].

    `slots` says where each SNP stands in `masks`. A thread takes one SNP and labelling. Threads follow the same labels,
    so none waits for another.
    """
    kernel = Kernel(PACK_PARAMETERS, BLOCK_SNPS)
    snp = kernel.register("ctaid.x") * BLOCK_SNPS + kernel.register("tid.x")
    labelled = kernel.register("ctaid.y") * kernel.number("snps") + snp
    slot = (kernel.array("slots") + snp).get()
    masks = [kernel.array("masks") + (slot * planes + plane) * kernel.number("words") for plane in range(planes)]
    group = kernel.array("fragments") + labelled / GROUP * kernel.number("steps") * (planes * FRAGMENT_WORDS)
    out = group + (snp & GROUP - 1) * HALF_STEP_WORDS
    for status in range(2):
        _pack_class(kernel, masks, status, out, kernel.array("totals") + labelled * TOTALS_WORDS)
    return kernel.finish(OLDEST_TARGET)
