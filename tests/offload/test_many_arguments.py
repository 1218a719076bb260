"""Kernels that use more variables than OpenCL promises to take as arguments."""

import numpy as np
import pytest

import psytrans


def routine(arrays, scalars):
    a, s = [f"a{k}" for k in range(arrays)], [f"s{k}" for k in range(scalars)]
    lines = [
        "subroutine work(n, b, total)",
        "real(8) :: b(n,n), total",
        *(f"real(8), allocatable :: {name}(:,:)" for name in a),
        *(f"real(8) :: {name}" for name in s),
        "logical :: is_odd",
        *(f"allocate({name}(-{k}:n, n + {k}), source={k}d0)" for k, name in enumerate(a)),
        *(f"{name} = n + {k}" for k, name in enumerate(s)),
        "is_odd = mod(n, 2) == 1; total = 0",
        "do j = 1, n; do i = 1, n",
        "b(i,j) = merge(i, j, is_odd)",
        *(f"b(i,j) = b(i,j) + {k}*{name}(i,j)" for k, name in enumerate(a)),
        *(f"b(i,j) = b(i,j) - {k}*{name}" for k, name in enumerate(s)),
        "total = total + b(i,j)",
        "end do; end do",
        "end",
    ]
    main = "real(8) :: b(5,5), total\ncall work(5, b, total)\nprint *, b, total\nend\n"
    return "\n".join([*lines, main])


def test_scalars_go_through_memory(source, offload, kind):
    built = offload(source(routine(arrays=3, scalars=150)), kind)
    assert "stays on the host" not in built.summary
    assert built.checked().count("kernel", "work_b_total_arguments_kernel") == 1


def test_the_python_host_passes_them_too(source, kind):
    b = np.zeros((5, 5), order="F")
    model = psytrans.load(source(routine(30, 2)).tree, device_kind=kind, fuse=False)
    total = model.work(n=5, b=b, total=0.0).total
    np.testing.assert_array_equal(b[:, 3], np.arange(1, 6) + sum(k * k for k in range(30)) - 6)
    assert total == pytest.approx(b.sum())
    assert model.work.sequential == []
