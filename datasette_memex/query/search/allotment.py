"""Shares a reply's bytes between hits and passages.

Hits are listed in their order with none left out, so that paging stays exact, and a passage needs a hit of
its session to stand on. But a hit's keys take as many bytes as a passage. So each number of hits is tried,
and the one that gives the best chance of an answer is kept. The other hits wait for the next page.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ...models.record import json_size
from ...models.search import SearchResults
from .packing import MOST_CONSIDERED, choose, total_chance
from .passages import KEY_BYTES, Block, Pool

_LEAST_COST = 0.2  # the share of its size that a block costs, however long the line that it replaces


@dataclass
class Allotment:
    """A number of hits, and the blocks that they can carry."""

    count: int
    size: int  # of the reply with those hits and no blocks
    blocks: list[Block]  # the best for their cost first
    savings: dict[Block, int]  # in bytes

    def overhead(self, block: Block, chosen: list[Block]) -> int:
        return -self.savings.get(block, 0)

    def chance(self, size: int) -> float:
        """About the chance that a reply of this size answers."""
        return total_chance(choose(self.blocks, size - self.size, self.overhead))


def allot(
    pool: Pool, blocks: list[Block], bare: SearchResults, least: int, sizes: dict[int, float]
) -> tuple[Allotment, int]:
    """The best allotment with at least `least` hits, and the one of `sizes` that is best worth its price.

    `bare` has all the hits that may be listed, and no passages.
    """
    allotments = list(_allotments(pool, blocks[:MOST_CONSIDERED], bare, least))
    options = [
        (each, size) for size in sizes for each in allotments if each.size < size or each.count == least
    ]
    return max(options, key=lambda option: option[0].chance(option[1]) - sizes[option[1]])


def _allotments(pool: Pool, blocks: list[Block], bare: SearchResults, least: int) -> Iterator[Allotment]:
    hit_sizes = [json_size(hit) + 1 for hit in bare.results]
    frame = json_size(bare) - sum(hit_sizes)
    session_ranks = {block: pool.session_rank(block.text) for block in blocks}
    in_hits = _blocks_in_hits(pool, blocks, bare)
    for count in range(least, len(bare.results) + 1):
        savings = {block: saving for rank, (block, saving) in in_hits.items() if rank < count}
        carried = [block for block in blocks if session_ranks[block] < count]
        carried.sort(key=lambda block: -block.chance / (block.size + KEY_BYTES - savings.get(block, 0)))
        yield Allotment(count, frame + sum(hit_sizes[:count]), carried, savings)


def _blocks_in_hits(pool: Pool, blocks: list[Block], bare: SearchResults) -> dict[int, tuple[Block, int]]:
    """By rank, the best block of each hit's own text, and the bytes that it saves.

    Such a block needs no keys, and in a message it takes the place of the hit's one line.
    """
    found: dict[int, tuple[Block, int]] = {}
    for block in blocks:
        rank = pool.rank_of(block.text)
        if rank is not None and rank < len(bare.results) and rank not in found:
            line = json_size(bare.results[rank].content) if block.text.is_message else 0
            found[rank] = block, KEY_BYTES + min(line, int(block.size * (1 - _LEAST_COST)))
    return found
