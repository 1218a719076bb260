"""What the calls of MPI do with the program's arrays."""

from psytrans import psyir as ir
from psytrans.analysis import resolve_call

#: For MPI routines that touch nothing but their arguments: what happens to the buffer at each
#: position, which a count and a datatype follow. Any other array argument may be written.
MPI_BUFFERS: dict[str, dict[int, str]] = {
    **{name: {0: "host_reads"} for name in ("send", "ssend", "bsend", "rsend")},
    **{name: {0: "sends"} for name in ("isend", "issend", "ibsend", "irsend")},
    **{name: {0: "host_writes"} for name in ("recv", "sendrecv_replace", "bcast")},
    "irecv": {0: "receives"},
    "sendrecv": {0: "host_reads", 5: "host_writes"},
    **{name: {} for name in ("allreduce", "reduce", "gather", "allgather", "scatter", "alltoall")},
    **{name: {} for name in ("comm_rank", "comm_size", "wtime")},
}
_MPI_WAITS = {"wait": 0, "test": 0} | dict.fromkeys(
    ("waitall", "waitany", "waitsome", "testall", "testany", "testsome"), 1
)
#: The sizes of MPI's own datatypes, in bytes.
MPI_SIZES = {
    **dict.fromkeys(("mpi_real", "mpi_real4", "mpi_integer", "mpi_integer4", "mpi_logical"), 4),
    **dict.fromkeys(("mpi_double_precision", "mpi_real8", "mpi_integer8", "mpi_complex"), 8),
    **dict.fromkeys(("mpi_double_complex", "mpi_complex16"), 16),
}


def mpi_name(call: ir.Node) -> str:
    """Such as "isend"; "" if this is not a call of MPI with its arguments in order."""
    if type(call) is not ir.Call or type(call.routine) is not ir.Reference:
        return ""
    name = call.routine.symbol.name.lower()
    if not name.startswith("mpi_") or any(call.argument_names) or resolve_call(call):
        return ""
    return name.removeprefix("mpi_")


def is_exchange(call: ir.Node) -> bool:
    """Whether it sends or receives one message."""
    return bool(MPI_BUFFERS.get(mpi_name(call))) and mpi_name(call) != "bcast"


def waits_for_own_requests(call: ir.Call) -> bool:
    """Whether an MPI call completes only sends and receives that its own routine started."""
    position, routine = _MPI_WAITS.get(mpi_name(call)), call.ancestor(ir.Routine)
    if position is None or routine is None or len(call.arguments) <= position:
        return False
    requests = call.arguments[position]
    if not isinstance(requests, ir.Reference) or requests.symbol.scope is not routine:
        return False
    if not requests.symbol.is_automatic or requests.symbol.has("pointer", "target"):
        return False
    uses = [node for node in routine.walk(ir.Reference) if node.symbol is requests.symbol]
    return all(_is_own_request(use, routine) for use in uses)


def _is_own_request(use: ir.Reference, routine: ir.Routine) -> bool:
    parent = use.parent
    if parent is None or use.ancestor(ir.Routine) is not routine:
        return False
    if isinstance(parent, ir.Assignment):
        return parent.rhs.debug_string().lower() == "mpi_request_null"
    is_inquiry = isinstance(parent, ir.IntrinsicCall) and parent.intrinsic.is_inquiry
    return is_inquiry or mpi_name(parent) in {*MPI_BUFFERS, *_MPI_WAITS}
