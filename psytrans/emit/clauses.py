"""The text of each directive."""

from collections import defaultdict
from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import Effects, effects_of
from psytrans.emit.device import Datum, data_of, direction_of, result_scalars
from psytrans.emit.gangs import needs_one_gang
from psytrans.emit.nesting import is_collective
from psytrans.emit.residency import resident_data, span_of, updated_data
from psytrans.emit.sharing import Sharing, sharing_of
from psytrans.emit.team import Team, team_of

Lines = tuple[str, str | None]

_OPERATORS = {"ADD": "+", "MUL": "*"}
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
            moves = _moves(resident_data(directive.dir_body.nodes), effects_of(directive))
            return [_listing(word, moves[way]) for way, word in _ACC_DATA.items()]
        case ir.ACCEnterDataDirective():
            return [_listing("copyin", resident_data(span_of(directive)))]
        case ir.ACCUpdateDirective():
            return [_listing(directive.direction, updated_data(directive)), "if_present"]
        case ir.ACCRoutineDirective():
            return [directive.parallelism]
    return []


def exit_data_line(entry: ir.ACCEnterDataDirective) -> Lines:
    """The line that undoes an `enter data`."""
    span = span_of(entry)
    moves = _moves(resident_data(span), effects_of(span))
    clauses = _listing("copyout", moves["from"] + moves["tofrom"]), _listing("delete", moves["to"])
    return " ".join(filter(None, [ir.ACCExitDataDirective.spelling, *clauses])), None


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
        word = operator.name.lower()
        word = _OPERATORS.get(
            operator.name, f".{word}." if isinstance(operator, ir.Operator) else word
        )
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
    moves = _moves((datum for datum in data_of(effects) if not datum.is_scalar), effects)
    moves["tofrom"] += result_scalars(region)
    return [_listing("map", data, f"{way}: ") for way, data in moves.items()]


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
