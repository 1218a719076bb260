"""The text of each directive."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse, zip_longest

from psytrans import psyir as ir
from psytrans.analysis import Effects, effects_of
from psytrans.analysis.aliases import has_component
from psytrans.emit.acc_updates import resident_data, span_of, updated_data
from psytrans.emit.device import Datum, data_of, direction_of, result_scalars
from psytrans.emit.gangs import needs_one_gang
from psytrans.emit.nesting import is_collective
from psytrans.emit.sharing import Sharing, sharing_of
from psytrans.emit.team import Team, team_of

Lines = tuple[str, str | None]

_ACC_DATA = {"to": "copyin", "from": "copyout", "tofrom": "copy"}


def lines_of(directive: ir.Directive, plan: Sharing | Team | None = None) -> Lines:
    """A directive's line and its closing line. `plan` stands in for the analysis of its body."""
    opening = " ".join(filter(None, [directive.spelling, *_clauses(directive, plan)]))
    if not isinstance(directive, ir.RegionDirective) or isinstance(directive, ir.ACCLoopDirective):
        return opening, None
    nowait = is_collective(directive) and getattr(directive, "nowait", False)
    return opening, directive.spelling.replace(" ", " end ", 1) + " nowait" * nowait


def _listing(word: str, items: Iterable[ir.Symbol | Datum], prefix: str = "") -> str:
    names = ", ".join(sorted({item.name for item in items}, key=str.lower))
    return f"{word}({prefix}{names})" if names else ""


def _clauses(directive: ir.Directive, plan: Sharing | Team | None) -> list[str]:
    match directive:
        case ir.LoopDirective():
            return _loop(directive, plan if isinstance(plan, Sharing) else sharing_of(directive))
        case ir.OMPParallelDirective() if directive.dir_body.nodes:
            team = plan if isinstance(plan, Team) else team_of(directive, directive.dir_body.nodes)
            words = "private", "firstprivate", "shared"
            return ["default(shared)", *(_listing(word, getattr(team, word)) for word in words)]
        case ir.OMPTargetDirective():
            return [*_maps(directive), "nowait" * directive.nowait]
        case ir.ACCComputeDirective():
            return _compute(directive)
        case ir.ACCDataDirective():
            data = resident_data(directive.dir_body.nodes)
            moves = _moves(_unembedded(data), effects_of(directive))
            clauses = [_listing(word, moves[way]) for way, word in _ACC_DATA.items()]
            # It must have a clause, even if all its data came with their structures.
            return clauses if any(clauses) or not data else [_listing("present", _levels(data)[0])]
        case ir.ACCEnterDataDirective():
            return [_listing("copyin", _entered(directive)[-1])]
        case ir.ACCUpdateDirective():
            return [_listing(directive.direction, updated_data(directive)), "if_present"]
        case ir.ACCRoutineDirective():
            return [directive.parallelism]
    return []


def lines_around(
    directive: ir.ACCDataDirective | ir.ACCEnterDataDirective,
) -> tuple[list[str], list[str]]:
    """The lines that go before a data directive, and those that go after what it governs.

    A component is attached only to a structure that is already on the device, and
    `default(present)` asks for the whole structure. gfortran wants the two on separate lines.
    """
    span = span_of(directive)
    data, effects = resident_data(span), effects_of(span)
    first = levels = _levels(data)
    own: list[Datum] = []
    if isinstance(directive, ir.ACCEnterDataDirective):
        first, own = _entered(directive)[:-1], _unembedded(data)
    written = [datum for datum in data if direction_of(datum, effects) != "to"]
    fetched = _listing("copyout", (datum for datum in own if datum in written))
    dropped = _listing("delete", (datum for datum in own if datum not in written))
    after = [
        _line(ir.ACCExitDataDirective, fetched, dropped),
        _line(ir.ACCUpdateDirective, _listing("self", (d for d in written if d.is_embedded))),
        *(_line(ir.ACCExitDataDirective, _listing("delete", level)) for level in levels[::-1]),
    ]
    before = [_line(ir.ACCEnterDataDirective, _listing("copyin", level)) for level in first]
    return before, list(filter(None, after))


def _line(kind: type[ir.Directive], *clauses: str) -> str:
    return " ".join([kind.spelling, *filter(None, clauses)]) if any(clauses) else ""


def _unembedded(data: list[Datum]) -> list[Datum]:
    return [datum for datum in data if not datum.is_embedded]


def _levels(data: list[Datum]) -> list[list[Datum]]:
    """The structures that hold some data, by how deep they lie."""
    return [list(filter(None, level)) for level in zip_longest(*(d.holders() for d in data))]


def _entered(entry: ir.ACCEnterDataDirective) -> list[list[Datum]]:
    """What each of the lines for an `enter data` names. Its own line is the last."""
    data = resident_data(span_of(entry))
    return [*_levels(data), *filter(None, [_unembedded(data)])] or [[]]


def _loop(directive: ir.LoopDirective, sharing: Sharing) -> list[str]:
    has_default = isinstance(directive, ir.OMPParallelDirective | ir.OMPTaskloopDirective)
    clauses = ["default(shared)" * has_default]
    if isinstance(directive, ir.ACCLoopDirective):
        mode = "independent" if directive.independent else "auto"
        levels = ["gang" * directive.gang, "vector" * directive.vector]
        clauses += ["seq"] if directive.sequential else [*levels, mode]
    if len(sharing.nest) > 1:
        clauses.append(f"collapse({len(sharing.nest)})")
    for word in ("private", "firstprivate", "lastprivate"):
        clauses.append(_listing(word, getattr(sharing, word)))
    reduced = defaultdict(list)
    for reduction in sharing.reductions:
        reduced[reduction.operator].append(reduction.symbol)
    for operator, symbols in reduced.items():
        word = operator.spelling if isinstance(operator, ir.Operator) else operator.name.lower()
        clauses.append(_listing("reduction", symbols, f"{word}:"))
    if isinstance(directive, ir.OMPDoDirective) and directive.omp_schedule != "none":
        clauses.append(f"schedule({directive.omp_schedule})")
    if isinstance(directive, ir.OMPSimdDirective) and directive.simdlen:
        clauses.append(f"simdlen({directive.simdlen})")
    if isinstance(directive, ir.OMPTaskloopDirective):
        sizes = {"grainsize": directive.grainsize, "num_tasks": directive.num_tasks}
        clauses += [f"{word}({value})" for word, value in sizes.items() if value]
        clauses.append("nogroup" * directive.nogroup)
    return clauses


def _moves(data: Iterable[Datum], effects: Effects) -> dict[str, list[Datum]]:
    moves: dict[str, list[Datum]] = {way: [] for way in _ACC_DATA}
    for datum in data:
        moves[direction_of(datum, effects)].append(datum)
    return moves


def _maps(region: ir.OMPTargetDirective) -> list[str]:
    effects = effects_of(region)
    data = [datum for datum in data_of(effects) if not datum.is_scalar]
    moves = _moves(data if region.nowait else filterfalse(_is_mapped_whole, data), effects)
    moves["tofrom"] += result_scalars(region)
    return [_listing("map", data, f"{way}: ") for way, data in moves.items()]


def _is_mapped_whole(datum: Datum) -> bool:
    """OpenMP maps a structure's allocatable components with it, and gfortran lets none be named."""
    symbol, *parts = datum.variable.path
    is_owned = bool(parts) and all(part and not part.has("pointer") for part in parts)
    return is_owned and has_component(symbol, "allocatable")


def _compute(region: ir.ACCComputeDirective) -> list[str]:
    # Where nothing in sight puts the data there, leaving this out copies whatever is absent.
    has_data = region.ancestor(ir.ACCDataDirective) or any(
        isinstance(node, ir.ACCEnterDataDirective)
        for outer in region.ancestors(include_self=True)
        for node in outer.siblings[: outer.position]
    )
    clauses = ["default(present)" * bool(region.default_present and has_data)]
    if isinstance(region, ir.ACCParallelDirective):
        clauses += [
            "num_gangs(1)" * needs_one_gang(region),
            _listing("copy", result_scalars(region)),
        ]
    if (queue := region.async_queue) is not False:
        clauses.append("async" if queue is True else f"async({queue})")
    return clauses
