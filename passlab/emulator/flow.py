"""What the control flow of a kernel says about running it well. Nothing here can change a result."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator

from passlab.emulator.linking import Linked
from passlab.ptx.syntax import Address, Instruction, names_in

_ENDS_A_BLOCK = ("bra", "brx", "ret", "exit", "trap")


class Flow:
    def __init__(self, kernel: Linked) -> None:
        self._instructions, self._names = kernel.instructions, kernel.names
        after_branches = (at + 1 for at, each in enumerate(kernel.instructions) if each.opcode in _ENDS_A_BLOCK)
        bounds = sorted({0, *kernel.names.labels.values(), *after_branches})
        self._blocks = {start: range(start, end) for start, end in itertools.pairwise(bounds)}
        self._successors = {start: list(self._successors_of(block)) for start, block in self._blocks.items()}

    def _successors_of(self, block: range) -> Iterator[int]:
        last, labels = self._instructions[block[-1]], self._names.labels
        if last.opcode in ("bra", "brx"):
            for name in names_in(last.operands):
                yield from (labels[each] for each in self._names.branch_tables.get(name, [name]) if each in labels)
        if last.guard or last.opcode not in _ENDS_A_BLOCK:
            yield block.stop

    def ranks(self) -> list[int]:
        """For each instruction, its place in an order where a join follows its branches, and a loop's exit its body.

        Running the strand of lowest rank first makes threads that have parted meet again as early as they can.
        """
        depths = self._loop_depths()
        ranks = [0] * len(self._instructions)
        in_order = (at for start in reversed(self._postorder(depths.__getitem__)) for at in self._blocks[start])
        for rank, at in enumerate(in_order):
            ranks[at] = rank
        return ranks

    def _postorder(self, first: Callable[[int], int]) -> list[int]:
        done, seen, stack = [], {0}, [(0, iter(sorted(self._successors[0], key=first)))]
        while stack:
            successor = next((each for each in stack[-1][1] if each not in seen), None)
            if successor is None:
                done.append(stack.pop()[0])
            else:
                seen.add(successor)
                stack.append((successor, iter(sorted(self._successors[successor], key=first))))
        return done

    def _loop_depths(self) -> collections.Counter[int]:
        finished = {start: at for at, start in enumerate(self._postorder(int))}
        predecessors = collections.defaultdict(list)
        for start in finished:
            for successor in self._successors[start]:
                predecessors[successor].append(start)
        depths: collections.Counter[int] = collections.Counter()
        for header in finished:
            if waiting := [each for each in predecessors[header] if finished[each] <= finished[header]]:
                body = {header}
                while waiting:
                    if (start := waiting.pop()) not in body:
                        body.add(start)
                        waiting += predecessors[start]
                depths.update(body)
        return depths

    def dying(self) -> dict[int, list[str]]:
        """By instruction, the registers that nothing reads after it. Freeing them keeps a batch in the CPU's cache.

        It finds those that one block both writes and uses up, which are most.
        """
        found = collections.defaultdict(list)
        for block in self._blocks.values():
            mentions: collections.Counter[str] = collections.Counter()
            fresh: set[str] = set()
            for at in block:
                instruction = self._instructions[at]
                named = list(names_in((instruction.guard or 0, *instruction.operands)))
                fresh.update(each for each in _written(instruction) if each not in mentions and named.count(each) == 1)
                for name in named:
                    mentions[name] += 1
                    if name in fresh and mentions[name] == self._names.mentions[name]:
                        found[at].append(name)
        return found


def _written(instruction: Instruction) -> Iterator[str]:
    """Where the first operand is a source, as of `bar`, no valid block mentions it here for the first time."""
    first = instruction.operands[0] if instruction.operands else None
    is_replaced = not (instruction.guard or instruction.opcode == "wgmma" or isinstance(first, Address))
    return names_in(first if is_replaced else None)
