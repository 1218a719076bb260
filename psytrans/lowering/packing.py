"""Kernels with more arguments than OpenCL promises to take: their scalars go through memory."""

from collections import defaultdict
from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis import Numeric
from psytrans.lowering.algebra import constant, element_of
from psytrans.lowering.code import Array, Kernel, Pointer, Scalar, Set
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import unsupported
from psytrans.lowering.plan import Argument, Launch, Scratch

#: The least size of a kernel's arguments that OpenCL requires a device to take.
MAX_ARGUMENT_BYTES = 1024
Passed = tuple[Scalar | Pointer, Argument]


def within_limit(
    launch: Launch, near: ir.Node, device: DeviceCode, host: Namer
) -> tuple[Launch, ...]:
    """The launch; if it is too large, after others that store its scalars for it."""
    kernel = launch.kernel
    passed: list[Passed] = list(zip(kernel.parameters, launch.arguments, strict=True))
    if _size(passed) <= MAX_ARGUMENT_BYTES:
        return (launch,)
    kept = [pair for pair in passed if isinstance(pair[0], Pointer)]
    by_type: dict[Numeric, list[tuple[Scalar, Argument]]] = defaultdict(list)
    for parameter, argument in passed:
        if isinstance(parameter, Scalar):
            by_type[parameter.type].append((parameter, argument))
    stores: list[Launch] = []
    loads: list[Set] = []
    for numeric, scalars in by_type.items():
        # No name that lowering makes for a variable has a capital.
        array = Array(numeric, f"Given{len(kept)}")
        scratch = Scratch(host.fresh("given"), numeric, constant(len(scalars)))
        kept.append((Pointer(array, is_written=False, is_restricted=True), scratch))
        slots = [element_of(array, position) for position in range(len(scalars))]
        loads += [Set(scalar, slot) for (scalar, _), slot in zip(scalars, slots, strict=True)]
        room = MAX_ARGUMENT_BYTES // max(8, numeric.size) - 1
        for first in range(0, len(scalars), room):
            some = scalars[first : first + room]
            body = tuple(map(Set, slots[first:], (scalar for scalar, _ in some)))
            parameters, arguments = zip((Pointer(array), scratch), *some, strict=True)
            name = device.kernel_name(kernel.name, "arguments")
            store = Kernel(name, parameters, (), body, lines=kernel.lines, path=kernel.path)
            stores.append(Launch(store, constant(1), 1, arguments, is_prelude=True))
    if _size(kept) > MAX_ARGUMENT_BYTES:
        unsupported(near, "this uses more arrays than a kernel can be passed")
    parameters, arguments = zip(*kept, strict=True)
    variables = (*(scalar for each in by_type.values() for scalar, _ in each), *kernel.variables)
    kernel = replace(
        kernel, parameters=parameters, variables=variables, body=(*loads, *kernel.body)
    )
    return (*stores, replace(launch, kernel=kernel, arguments=arguments))


def _size(passed: list[Passed]) -> int:
    return sum(max(8, p.type.size) if isinstance(p, Scalar) else 8 for p, _ in passed)
