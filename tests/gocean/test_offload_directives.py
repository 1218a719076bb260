"""The data clauses for fields, whose arrays are components of structures."""

import re

import pytest
from gocean_support import kernel, nests

import psytrans
from psytrans import transformations as tr

SCALE = kernel("scale", "a write ct; b read ct; m read grid_mask_t", "a(i,j) = m(i,j)*b(i,j)")
PLAIN = kernel("plain", "a write ct; b read ct", "a(i,j) = 2*b(i,j)")


def directives(text):
    return re.findall(r"!\$acc (.*data.*|update.*)", re.sub(r"&\n *!\$acc& *", "", text))


@pytest.mark.parametrize("is_region", [False, True])
def test_openacc_puts_a_structure_on_the_device_before_its_components(ocean, is_region):
    case = ocean("call invoke(scale(t, t2))", SCALE)
    layer = case.layer()
    region = tr.ACCParallelTrans().apply(tr.ACCLoopTrans().apply(*nests(layer)))
    if is_region:
        tr.ACCDataTrans().apply(region)
        own = ["data copyin(t2%data, t2%grid%tmask) copy(t%data)", "end data"]
    else:
        tr.ACCEnterDataTrans().apply(region.parent)
        own = [
            "enter data copyin(t%data, t2%data, t2%grid%tmask)",
            "exit data copyout(t%data) delete(t2%data, t2%grid%tmask)",
        ]
    assert directives(psytrans.write(layer)) == [
        "enter data copyin(t, t2)",
        "enter data copyin(t2%grid)",
        *own,
        "exit data delete(t2%grid)",
        "exit data delete(t, t2)",
    ]
    assert case.results(layer, flags=["-fopenacc"]) == case.results(case.layer())


def test_openacc_fetches_what_was_written_inside_a_structure():
    tree = psytrans.parse(
        "subroutine s(x)\ntype t\nreal :: a(9), b(9)\nend type\ntype(t) :: x\n"
        "do i = 1, 9\nx%a(i) = x%b(i)\nend do\nend\n"
    )
    region = tr.ACCKernelsTrans().apply(tree.walk(psytrans.psyir.Loop))
    tr.ACCEnterDataTrans().apply(region.parent)
    wanted = ["enter data copyin(x)", "update self(x%a)", "exit data delete(x)"]
    assert directives(psytrans.write(tree)) == wanted


def test_gfortran_takes_an_openmp_target_region_over_fields(ocean):
    case = ocean("call invoke(plain(t, t2))", PLAIN)
    layer = case.layer()
    tr.KernelModuleInlineTrans().apply(*layer.kernels())
    tr.OMPDeclareTargetTrans().apply(*layer.kernels())
    tr.OMPTargetTrans().apply(*nests(layer))
    case.assert_runs_as_generated(layer)
