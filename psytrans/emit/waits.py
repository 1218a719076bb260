"""Where code must wait for work that is still under way: barriers, taskwaits and queues alike."""

from collections.abc import Callable
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import Access, Effects, Mode, Variable, effects_of

#: The constructs whose flow of control is followed.
FOLLOWED = ir.Loop, ir.WhileLoop, ir.IfBlock, ir.SelectCase, ir.Case, ir.ConditionalGroup


class Work(NamedTuple):
    """One statement, as other threads or tasks see it."""

    effects: Effects
    #: Whether it may still be running when the next statement starts.
    lingers: bool = False
    #: Whether everything before it has finished when it ends.
    synchronises: bool = False
    #: Whether everything before it must have finished when it starts.
    is_fence: bool = False


class Gap(NamedTuple):
    """A place among statements: before one, or at the end."""

    body: ir.Node
    before: ir.Node | None

    def fill(self, node: ir.Node) -> None:
        self.body.addchild(node, self.before.position if self.before else None)

    @property
    def after(self) -> ir.Node | None:
        if self.before:
            return self.before.previous_sibling
        return self.body.nodes[-1] if self.body.nodes else None


def blocks_of(construct: ir.Node) -> list[ir.Node]:
    """The lists of statements that are directly in a construct."""
    parts = [part for part in construct.nodes if isinstance(part, ir.Schedule | ir.Case)]
    return [part.body if isinstance(part, ir.Case) else part for part in parts]


def header_effects(construct: ir.Node) -> Effects:
    """What a construct's own statement does."""
    effects = Effects()
    effects.then(effects_of([part for part in construct.nodes if isinstance(part, ir.DataNode)]))
    if isinstance(construct, ir.Loop):
        effects.add(Access(Variable.of(construct.variable), Mode.WRITE, construct))
    return effects


def missing_waits(
    body: ir.Node,
    is_followed: Callable[[ir.Node], bool],
    work_of: Callable[[ir.Node, Effects], Work],
    at_end: bool,
) -> list[Gap]:
    """The latest places at which waiting keeps every conflicting pair of statements in order.

    `work_of` is given each statement with its effects; a followed construct, with its header's.
    """
    search = _Search(is_followed, work_of)
    if search.sequence(body, {}) and at_end:
        search.gaps[Gap(body, None)] = None
    return list(search.gaps)


_Running = dict[ir.Node, Effects]


class _Search:
    def __init__(
        self, is_followed: Callable[[ir.Node], bool], work_of: Callable[[ir.Node, Effects], Work]
    ) -> None:
        self.is_followed, self.work_of = is_followed, work_of
        self.gaps: dict[Gap, None] = {}

    def sequence(self, body: ir.Node, running: _Running) -> _Running:
        for node in body.nodes:
            if self.is_followed(node):
                running = self._construct(node, Gap(body, node), running)
            else:
                running = self._step(node, effects_of(node), Gap(body, node), running)
        return running

    def _step(self, node: ir.Node, effects: Effects, gap: Gap, running: _Running) -> _Running:
        work = self.work_of(node, effects)
        # Nothing is left running across a jump, so jumps need not be followed.
        is_fence = work.is_fence or any(jump.kind != "stop" for jump in effects.jumps)
        if gap in self.gaps or any(
            is_fence or work.effects.conflict_with(other) for other in running.values()
        ):
            self.gaps[gap] = None
            running = {}
        if work.synchronises:
            return {}
        return running | {node: work.effects} if work.lingers and work.effects.accesses else running

    def _construct(self, node: ir.Node, gap: Gap, running: _Running) -> _Running:
        header = header_effects(node)
        running = self._step(node, header, gap, running)
        if not isinstance(node, ir.Loop | ir.WhileLoop):
            is_exhaustive = isinstance(node, ir.IfBlock) and node.else_body is not None
            ends = [self.sequence(body, running) for body in blocks_of(node)]
            ends += [] if is_exhaustive else [running]
            return {key: effects for end in ends for key, effects in end.items()}
        if isinstance(node, ir.Loop):
            header = Effects([access for access in header.accesses if access.node is node])
        for _ in range(2):  # The second trip starts with what the first left running.
            left = self.sequence(node.loop_body, running)
            running = running | self._step(node, header, Gap(node.loop_body, None), left)
        return running
