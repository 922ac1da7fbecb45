"""Finds a function's loops, so that a thread can tell which iteration of each loop it is in.

On a GPU, the lanes of a warp that reach an instruction in the same iterations execute it together.
The stand-in runs lanes one at a time, so it matches them by a *trip*: a hash of the iteration
counts of the enclosing loops, and of the calls that led to the function.
"""

from ptx_syntax import Instruction, Label

_MULTIPLIER = "0x9e3779b97f4a7c15ul"


class Loops:
    """The C that keeps the trips of one function.

    A loop is named by its header's position in the body. The whole function is loop 0, which no
    branch can target because the body starts with a brace.
    """

    def __init__(self, function):
        self._block_of, successors = _control_flow_graph(function)
        self._innermost = dict.fromkeys(successors, 0)
        self._children = {0: []}
        # A loop is larger than the loops within it, so it comes before them.
        loops = sorted(_natural_loops(successors).items(), key=lambda loop: -len(loop[1]))
        for header, blocks in loops:
            self._children[self._innermost[header]].append(header)
            self._children[header] = []
            self._innermost |= dict.fromkeys(blocks, header)

    def trip(self, position):
        """The variable that holds the trip at this position of the body."""
        return f"trip_{self._innermost[self._block_of[position]]}"

    def prologue(self):
        variables = ", ".join(f"trip_{loop} = ptx_special.call_trip" for loop in self._children)
        return f"u64 {variables};{self.next_iteration(0)}"

    def next_iteration(self, position):
        """The statements for a label. At a loop's header they also restart the inner loops."""
        if position not in self._children:
            return ""
        inner = self._children[position]
        restarts = (f"trip_{loop} = trip_{position} * {_MULTIPLIER};" for loop in inner)
        return f"trip_{position}++;" + "".join(restarts)


def _control_flow_graph(function):
    """The basic block of each position, and each block's successors. A block is its position."""
    body = function.body
    labels = {item.name: k for k, item in enumerate(body) if isinstance(item, Label)}
    block_of, successors = [], {0: []}
    block, has_ended, falls_through = 0, False, True
    for position, item in enumerate(body):
        if has_ended or isinstance(item, Label):
            if falls_through:
                successors[block].append(position)
            block, has_ended, falls_through = position, False, True
            successors[block] = []
        block_of.append(block)
        if isinstance(item, Instruction) and item.opcode in ("bra", "brx", "ret", "exit", "trap"):
            targets = function.branch_targets[item.operands[1]] if item.opcode == "brx" else None
            successors[block] += [labels[name] for name in targets or item.operands]
            has_ended, falls_through = True, bool(item.guard)
    return block_of, successors


def _back_edges(successors):
    """The edges to a block on the current path of a depth-first search."""
    seen, path = {0}, {0: iter(successors[0])}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
        elif successor in path:
            yield block, successor
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successors[successor])


def _natural_loops(successors):
    """For each header, the blocks that reach one of its back edges without passing through it."""
    predecessors = {block: [] for block in successors}
    for block, targets in successors.items():
        for target in targets:
            predecessors[target].append(block)
    loops = {}
    for latch, header in _back_edges(successors):
        blocks, pending = loops.setdefault(header, {header}), [latch]
        while pending:
            block = pending.pop()
            if block not in blocks:
                blocks.add(block)
                pending += predecessors[block]
    return loops
