"""Stage 6 of a search: fills a reply with the most promising blocks. Searches and questions both use it."""

from collections.abc import Callable
from typing import TypeVar

from ...models.record import Record, json_size
from .cutting import FEW_CHARACTERS
from .passages import KEY_BYTES, Block

Reply = TypeVar("Reply", bound=Record)
# What a block adds to a reply besides its text, given those already chosen.
Overhead = Callable[[Block, list[Block]], int]

BRIEF_BYTES = 2900  # of a reply that says that the subject is nowhere
_LEAST_CHANCE_A_BYTE = 2e-6  # A block that promises less is not worth reading, even if there is room.
_NEARLY_FULL = 120  # bytes
_MOST_TRIES = 4
MOST_CONSIDERED = 120


def choose(blocks: list[Block], room: int, overhead: Overhead) -> list[Block]:
    """The first of `blocks` that fit in about `room` bytes."""
    chosen: list[Block] = []
    for block in blocks[:MOST_CONSIDERED]:
        size = block.size + KEY_BYTES
        cost = size + overhead(block, chosen)
        if cost > room or _says_little(block) or (chosen and block.chance < _LEAST_CHANCE_A_BYTE * size):
            continue
        chosen.append(block)
        room -= cost
    return chosen


def fill(
    blocks: list[Block], size: int, overhead: Overhead, build: Callable[[list[Block]], Reply]
) -> tuple[Reply, list[Block]]:
    """The fullest reply of at most `size` bytes, and its blocks. One without blocks may be larger.

    What a block adds is known only once the reply is built, so the estimate of the room is corrected.
    """
    best: tuple[Reply, list[Block]] = build([]), []
    room = size - json_size(best[0])
    tried: list[Block] = []
    for _ in range(_MOST_TRIES):
        chosen = choose(blocks, room, overhead)
        if chosen == tried:
            break
        tried, reply = chosen[:], build(chosen)
        spare = size - json_size(reply)
        room += spare
        while (excess := json_size(reply) - size) > 0 and chosen:
            while excess > 0 and chosen:
                excess -= chosen.pop().size + KEY_BYTES
            reply = build(chosen)
        if total_chance(chosen) > total_chance(best[1]):
            best = reply, chosen
        if 0 <= spare < _NEARLY_FULL:
            break
    return best


def _says_little(block: Block) -> bool:
    is_tiny = block.end - block.start < FEW_CHARACTERS
    return is_tiny and not (block.features["words"] or block.text.is_conclusion)


def total_chance(blocks: list[Block]) -> float:
    return sum(block.chance for block in blocks)
