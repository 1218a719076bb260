"""The routine `work` of each offloading case, through pyopencl and through gfortran."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import run_fortran

import psytrans
from psytrans.analysis import RefusalError, numeric_of, value_of
from psytrans.opencl.arguments import BoundedArray
from psytrans.opencl.memory import dtype_of
from psytrans.psyir import DataNode, Routine

CASES = Path(__file__).parents[1] / "offload" / "cases"
SCALARS = {"n": 7, "k": 3, "lda": 9, "inc": 2, "first": 18, "last": 2, "by": -3, "long": 7}
#: Inputs that the seeded ones would make meaningless.
INPUTS = {
    "assumed_size": {"x": np.arange(20)},
    "div_mod_negative": {"b": [3, -3, 2, -2, 5, -7, 1]},
    "integer_powers": {"a": [2, -2, 1, -1, 3, -3, 5], "e": [3, 2, -1, -3, 0, -2, 1]},
    "runtime_offset": {"shift": -2},
    "scatter_add": {"bin": [0, 6, 2, 2, 0, 2, 5]},
}
APART = ("derived_components", "host_between_kernels", "realloc_on_assignment")


def inputs_for(routine, chosen):
    random, values, dummies = np.random.default_rng(3), {}, routine.symbol_table.argument_list
    known = {symbol: SCALARS[symbol.name] for symbol in dummies if symbol.name in SCALARS}
    for symbol in dummies:
        numeric = numeric_of(symbol.datatype)
        shape = [
            value_of(upper, known) - value_of(lower, known) + 1
            if isinstance(upper, DataNode)
            else 7
            for lower, upper in symbol.shape
        ]
        drawn = random.integers(-9, 10, shape) / (4 if numeric.is_real else 1)
        value = chosen.get(symbol.name, drawn if shape else known.get(symbol, drawn))
        values[symbol] = np.array(
            value > 0 if numeric.is_logical else np.array(value, dtype_of(numeric))
        )
    return values


def expected_of(folder, module, values):
    """What gfortran leaves in each argument, as flat arrays of reals."""
    declarations, before, after = [], [], []
    for symbol, value in values.items():
        numeric, name = numeric_of(symbol.datatype), symbol.name
        word = "logical" if numeric.is_logical else "real" if numeric.is_real else "integer"
        holder = "pointer" if symbol.has("pointer") else "allocatable"
        colons, shape = ",".join(":" * value.ndim), ",".join(map(str, value.shape))
        declarations.append(
            f"{word}({numeric.kind}), {holder} :: {name}" + f"({colons})" * bool(shape)
        )
        before += [f"allocate({name}" + f"({shape})" * bool(shape) + ")", f"read *, {name}"]
        as_real = f"merge(1, 0, {name})" if numeric.is_logical else f"real({name}, 8)"
        after.append(f"print *, {as_real}")
    call = f"call work({', '.join(symbol.name for symbol in values)})"
    main = "\n".join(
        ["program main", "use m, only: work", *declarations, *before, call, *after, "end"]
    )
    stdin = "".join(" ".join(map(str, v.ravel("F").tolist())) + "\n" for v in values.values())
    flags = ["-ffp-contract=off"]
    printed = run_fortran(folder, {"case.f90": module + main}, flags=flags, stdin=stdin)
    return [np.array(line.split(), float) for line in printed.splitlines()]


def module_of(name):
    return re.split("^program", (CASES / f"{name}.f90").read_text(), flags=re.M)[0]


def work_of(name, device_kind):
    return psytrans.load(psytrans.parse(module_of(name)), device_kind=device_kind).work


@pytest.mark.parametrize("name", sorted({path.stem for path in CASES.glob("*.f90")} - set(APART)))
def test_a_case_agrees_with_gfortran(tmp_path, name):
    module = module_of(name)
    (routine,) = [r for r in psytrans.parse(module).walk(Routine) if r.name == "work"]
    values = inputs_for(routine, INPUTS.get(name, {}))
    expected = expected_of(tmp_path, module, values)
    for device_kind in ("cpu", "gpu"):
        given = {symbol.name: value.copy() for symbol, value in values.items()}
        found = given | vars(work_of(name, device_kind)(**given))
        for symbol, wanted in zip(values, expected, strict=True):
            actual = np.ravel(found[symbol.name], "F")
            np.testing.assert_allclose(actual, wanted, rtol=1e-14, err_msg=symbol.name)


def test_pointers_from_python_may_overlap(device_kind):
    work, a = work_of("pointer_alias", device_kind), np.ones(6, "i4")
    work(a[1:], a[:-1])
    assert a.tolist() == [1, 3, 5, 7, 9, 11]
    work(a[::2], a[::-2])
    assert a.tolist() == [13, 3, 9, 7, 5, 11]


def test_structures_keep_their_components_apart(device_kind):
    source = {"gain": 10, "v": np.int32([1, 2, 3]).view(BoundedArray)}
    source["v"].lowers = [0]
    target = {"n": 2, "gain": 3, "v": np.int32([4, 5, 6])}
    work_of("derived_components", device_kind)(source, target)
    assert target["v"].tolist() == [22, 35, 6]


def test_assignment_reallocates(device_kind):
    a = np.int32([1, 2, 3]).view(BoundedArray)
    a.lowers = [0]
    result = work_of("realloc_on_assignment", device_kind)(a, None)
    assert (result.a.tolist(), result.b.tolist()) == ([7, 27, -1, 0], [2, 3, 4])
    assert list(result.b.lowers) == [0]


def test_an_internal_file_is_refused(device_kind):
    with pytest.raises(RefusalError, match="write"):
        work_of("host_between_kernels", device_kind)
