"""The Triton kernels that evaluate compiled forests, with no branch on the data and no atomics.

As on the CPU, a mask holds one bit a state. A block is `32 * words` states: state `bit * words + word` is that bit
of that word, so neighbouring threads touch neighbouring memory. A thread takes one word, and so 32 states, through
a tree at once. In a tile of 32 by `lanes`, each thread has one column, all in its own registers.
"""

import triton
import triton.language as tl


@triton.jit
def _pick(condition: tl.tensor, yes: tl.tensor, no: tl.tensor) -> tl.tensor:
    return no ^ (condition & (yes ^ no))


@triton.jit
def _block_of(masks: tl.tensor, mask_count: tl.tensor, words: tl.constexpr) -> tl.tensor:
    return masks + tl.program_id(1).to(tl.int64) * mask_count * words


# Were the matrix known to be aligned, Triton would load vectors, and so deal a word's bits to several threads.
@triton.jit(do_not_specialize_on_alignment=["matrix"])
def fill_tests(
    matrix: tl.tensor,
    size: tl.tensor,
    masks: tl.tensor,
    mask_count: tl.tensor,
    tests: tl.tensor,
    thresholds: tl.tensor,
    words: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    """A row of `tests` is a mask, a feature, and whether NaN passes."""
    lane, bit = tl.arange(0, lanes)[None, :], tl.arange(0, 32)[:, None]
    test, word = tl.program_id(0) * (lanes // words) + lane // words, lane % words
    row = matrix + tl.load(tests + 3 * test + 1).to(tl.int64) * size + tl.program_id(1) * 32 * words
    values = tl.load(row + word + bit * words)
    passed = ~(values <= tl.load(thresholds + test)) & ((values == values) | (tl.load(tests + 3 * test + 2) != 0))
    mask = tl.sum(tl.where(passed, 1 << bit, 0), 0, keep_dims=True)
    tl.store(_block_of(masks, mask_count, words) + tl.load(tests + 3 * test) * words + word, mask)


@triton.jit
def fill_picks(
    masks: tl.tensor,
    mask_count: tl.tensor,
    picks: tl.tensor,
    rounds: tl.tensor,
    words: tl.constexpr,
    at_once: tl.constexpr,
) -> None:
    """A program fills 8 words of every pick. Picks come in rounds of `at_once`, which read only earlier rounds."""
    lane = tl.arange(0, 8 * at_once)
    mine = _block_of(masks, mask_count, words) + tl.program_id(0) * 8 + lane % 8
    for number in range(rounds):
        pick = picks + 4 * (number * at_once + lane // 8)
        yes, no = tl.load(mine + tl.load(pick + 2) * words), tl.load(mine + tl.load(pick + 3) * words)
        tl.store(mine + tl.load(pick) * words, _pick(tl.load(mine + tl.load(pick + 1) * words), yes, no))
        tl.debug_barrier()


@triton.jit
def _child(
    masks: tl.tensor, nodes: tl.tensor, left: tl.constexpr, right: tl.constexpr, went_right: tl.tensor
) -> tl.tensor:
    return _pick(went_right, tl.load(masks + tl.load(nodes + right)), tl.load(masks + tl.load(nodes + left)))


@triton.jit
def _interleave(
    low: tl.tensor, high: tl.tensor, keep: tl.constexpr, distance: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """One round of a bit transpose: the even bit fields of both values, then the odd ones."""
    return _pick(keep, low, high << distance), _pick(keep, low >> distance, high)


@triton.jit
def _find_leaves(masks: tl.tensor, nodes: tl.tensor, bit: tl.tensor) -> tl.tensor:
    one = tl.load(masks + tl.load(nodes))
    two = _child(masks, nodes, 1, 2, one)
    three = _pick(two, _child(masks, nodes, 4, 6, one), _child(masks, nodes, 3, 5, one))
    four = _pick(
        three,
        _pick(two, _child(masks, nodes, 10, 14, one), _child(masks, nodes, 8, 12, one)),
        _pick(two, _child(masks, nodes, 9, 13, one), _child(masks, nodes, 7, 11, one)),
    )
    low_even, low_odd = _interleave(four, three, 0x55555555, 1)
    high_even, high_odd = _interleave(two, one, 0x55555555, 1)
    slice0, slice2 = _interleave(low_even, high_even, 0x33333333, 2)
    slice1, slice3 = _interleave(low_odd, high_odd, 0x33333333, 2)
    # `bit` is a constant for each register, so this choice costs nothing.
    nibbles = tl.where(bit % 2 == 0, tl.where(bit % 4 == 0, slice0, slice2), tl.where(bit % 4 == 1, slice1, slice3))
    return (nibbles >> (bit // 4 * 4)) & 15


@triton.jit
def sum_groups(
    masks: tl.tensor,
    mask_count: tl.tensor,
    nodes: tl.tensor,
    leaves: tl.tensor,
    group_starts: tl.tensor,
    sums: tl.tensor,
    size: tl.tensor,
    words: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    """A program sums one group's leaves for one block. `nodes` hold masks times `words`, and tree 0 gives zero."""
    lane, bit = tl.arange(0, lanes)[None, :], tl.arange(0, 32)[:, None]
    group, mine = tl.program_id(0), _block_of(masks, mask_count, words) + lane % words
    end, total = tl.load(group_starts + group + 1), tl.zeros((32, lanes), tl.int32)
    for first in range(tl.load(group_starts + group), end, lanes // words):
        tree = tl.where(first + lane // words < end, first + lane // words, 0)
        total += tl.load(leaves + tree * 16 + _find_leaves(mine, nodes + tree * 15, bit))
    states = tl.program_id(1) * 32 * words + bit * words + tl.arange(0, words)[None, :]
    tl.store(sums + group.to(tl.int64) * size + states, tl.sum(tl.reshape(total, (32, lanes // words, words)), 1))


@triton.jit
def sum_forests(
    sums: tl.tensor,
    size: tl.tensor,
    forest_starts: tl.tensor,
    steps: tl.tensor,
    bases: tl.tensor,
    raw: tl.tensor,
    columns: tl.constexpr,
) -> None:
    """A forest's base, plus each of its groups' step times its sum, in one fixed order."""
    forest, column = tl.program_id(1), tl.program_id(0) * columns + tl.arange(0, columns)
    total = tl.zeros((columns,), tl.float64) + tl.load(bases + forest)
    end = tl.load(forest_starts + forest + 1)
    # Eight loads are under way at once, since a small batch waits on each.
    for first in range(tl.load(forest_starts + forest), end, 8):
        for place in tl.static_range(8):
            group = tl.minimum(first + place, end - 1).to(tl.int64)
            step = tl.where(first + place < end, tl.load(steps + group), 0.0)
            total += step * tl.load(sums + group * size + column).to(tl.float64)
    tl.store(raw + forest.to(tl.int64) * size + column, total)
