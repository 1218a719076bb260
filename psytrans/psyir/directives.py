"""OpenMP and OpenACC directives that transformations add.

A tree means what it would mean without them. They hold only what was asked for: clauses, barriers
and transfers are derived when the text is written. The user's own directives stay in their text.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from psytrans.psyir.fields import attribute, child
from psytrans.psyir.node import Node
from psytrans.psyir.statements import Schedule, Statement


class Waiver(NamedTuple):
    """What the user vouches for, whatever the analysis finds."""

    everything: bool = False
    opaque_code: bool = False
    #: Lower-case names of variables that carry no dependence.
    variables: tuple[str, ...] = ()


class Directive(Statement):
    """A directive."""

    is_directive = True
    is_simple = False
    #: Its line, without `!$` or clauses.
    spelling: ClassVar[str] = ""

    waiver: Waiver = attribute(Waiver())


class RegionDirective(Directive):
    """A directive that governs some statements."""

    dir_body: Schedule = child(0)

    def __init__(self, children: Iterable[Node] = (), **fields: Any) -> None:
        super().__init__(list(children) or [Schedule()], **fields)

    @classmethod
    def create(cls, children: Iterable[Node] = (), **fields: Any) -> Self:
        return cls([Schedule(list(children))], **fields)

    def accepts(self, node: Node) -> bool:
        return isinstance(node, Schedule)

    def enclose(self, statements: Sequence[Node]) -> Self:
        """Take the place of consecutive statements, which become the body."""
        body, start = statements[0].parent, statements[0].position
        assert body is not None
        body.children[start : start + len(statements)] = [self]
        self.dir_body.children = statements
        return self


class StandaloneDirective(Directive):
    """A directive that is one line."""

    def accepts(self, node: Node) -> bool:
        return False


class LoopDirective(RegionDirective):
    """A directive that shares out the iterations of the one loop in its body."""

    #: At most how many nested loops it covers.
    collapse: int = attribute(1)
    #: The operators and intrinsics whose reductions may be regrouped.
    reduction_ops: tuple[Any, ...] = attribute(())
    #: Whether its sums must not depend on the threads' number or timing.
    reprod: bool = attribute(False)
    privatise_arrays: bool = attribute(False)
    #: Lower-case names of variables that are private whatever the analysis finds.
    force_private: tuple[str, ...] = attribute(())


class OMPDirective(Directive):
    """An OpenMP directive."""


class OMPRegionDirective(OMPDirective, RegionDirective):
    """An OpenMP directive with a body."""


class OMPStandaloneDirective(OMPDirective, StandaloneDirective):
    """An OpenMP directive that is one line."""


class OMPParallelDirective(OMPRegionDirective):
    spelling = "omp parallel"

    force_private: tuple[str, ...] = attribute(())


class OMPDoDirective(OMPRegionDirective, LoopDirective):
    spelling = "omp do"

    omp_schedule: str = attribute("none")
    nowait: bool = attribute(False)


class OMPParallelDoDirective(OMPParallelDirective, OMPDoDirective):
    spelling = "omp parallel do"


class OMPTeamsDistributeParallelDoDirective(OMPParallelDoDirective):
    spelling = "omp teams distribute parallel do"


class OMPLoopDirective(OMPRegionDirective, LoopDirective):
    spelling = "omp loop"


class OMPTeamsLoopDirective(OMPLoopDirective):
    spelling = "omp teams loop"


class OMPTaskloopDirective(OMPRegionDirective, LoopDirective):
    spelling = "omp taskloop"

    grainsize: int | None = attribute()
    num_tasks: int | None = attribute()
    nogroup: bool = attribute(False)


class OMPSimdDirective(OMPRegionDirective, LoopDirective):
    spelling = "omp simd"

    simdlen: int | None = attribute()


class OMPSerialDirective(OMPRegionDirective):
    """A region that one thread of a team runs."""


class OMPSingleDirective(OMPSerialDirective):
    spelling = "omp single"

    nowait: bool = attribute(False)


class OMPMasterDirective(OMPSerialDirective):
    spelling = "omp master"


class OMPCriticalDirective(OMPRegionDirective):
    spelling = "omp critical"


class OMPTargetDirective(OMPRegionDirective):
    spelling = "omp target"

    nowait: bool = attribute(False)


class OMPBarrierDirective(OMPStandaloneDirective):
    spelling = "omp barrier"


class OMPTaskwaitDirective(OMPStandaloneDirective):
    spelling = "omp taskwait"


class OMPDeclareTargetDirective(OMPStandaloneDirective):
    spelling = "omp declare target"


class ACCDirective(Directive):
    """An OpenACC directive."""


class ACCRegionDirective(ACCDirective, RegionDirective):
    """An OpenACC directive with a body."""


class ACCStandaloneDirective(ACCDirective, StandaloneDirective):
    """An OpenACC directive that is one line."""


class ACCComputeDirective(ACCRegionDirective):
    """A region that runs on the device."""

    default_present: bool = attribute(False)
    #: False to wait for it, True for the default queue, or a queue's number.
    async_queue: bool | int = attribute(False)


class ACCKernelsDirective(ACCComputeDirective):
    spelling = "acc kernels"


class ACCParallelDirective(ACCComputeDirective):
    spelling = "acc parallel"


class ACCLoopDirective(ACCRegionDirective, LoopDirective):
    spelling = "acc loop"

    independent: bool = attribute(True)
    sequential: bool = attribute(False)
    gang: bool = attribute(False)
    vector: bool = attribute(False)


class ACCDataDirective(ACCRegionDirective):
    spelling = "acc data"


class ACCEnterDataDirective(ACCStandaloneDirective):
    spelling = "acc enter data"


class ACCExitDataDirective(ACCStandaloneDirective):
    spelling = "acc exit data"


class ACCUpdateDirective(ACCStandaloneDirective):
    """Fetches what the host statements after it use, or sends what those before it wrote."""

    spelling = "acc update"

    #: "self" or "device".
    direction: str = attribute("self")


class ACCWaitDirective(ACCStandaloneDirective):
    spelling = "acc wait"


class ACCRoutineDirective(ACCStandaloneDirective):
    spelling = "acc routine"

    parallelism: str = attribute("seq")


class OpenCLRegion(RegionDirective):
    """Statements whose parallel loops become OpenCL kernels when the file is written."""

    spelling = "psytrans opencl"

    device_kind: str = attribute("cpu")
    reproducible: bool = attribute(False)
    #: The size of a work-group on a GPU; None for the usual one.
    local_size: int | None = attribute()
    #: The bytes that a vector loop on a CPU works on at once; None for the usual number.
    vector_bytes: int | None = attribute()


def directives_in(node: Node) -> list[Directive]:
    """The directives at or beneath a node, in order. Unparsed text has none, and stays unparsed."""
    found, stack = [], [node]
    while stack:
        node = stack.pop()
        if isinstance(node, Directive):
            found.append(node)
        if node.pending is None and not node.is_simple:
            stack += node.parts(False)[::-1]
    return found
