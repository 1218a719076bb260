"""What `tree.log` shows, and the addresses by which it names nodes."""

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.analysis import parallelism_of
from psytrans.psyir.addresses import AddressError
from psytrans.transformations import (
    ChunkLoopTrans,
    LoopFuseTrans,
    LoopTilingTrans,
    OMPParallelLoopTrans,
    Transformation,
    TransformationError,
)
from psytrans.transformations.log import stopping_after

SOURCE = """\
subroutine work(a, b, n)
  integer :: n, i, j
  real :: a(n, n), b(n)
  do j = 1, n
    do i = 1, n
      a(i, j) = 1
    end do
  end do
  do i = 2, n
    b(i) = b(i - 1)
  end do
end subroutine
"""
NAMESAKES = """
module one
contains
  subroutine step(a)
    a = f(a) + 1
  contains
    function f(x)
      f = x
    end function
  end subroutine
end module
module two
contains
  subroutine Step(a)
    if (a > 0) a = 2
  end subroutine
end module
"""


@pytest.fixture
def tree():
    return psytrans.parse(SOURCE)


def test_a_step_is_one_numbered_line(tree):
    outer, _, recurrence = tree.walk(ir.Loop)
    with pytest.raises(TransformationError):
        OMPParallelLoopTrans().apply(recurrence)
    OMPParallelLoopTrans(omp_schedule="static").apply(outer, collapse=2)
    OMPParallelLoopTrans().apply(recurrence, force=True)
    assert str(tree.log).splitlines() == [
        "1 OMPParallelLoopTrans(work.loop3@9) refused [carried-dependence]",
        "2 OMPParallelLoopTrans(work.loop1@4, collapse=2, omp_schedule='static')"
        " -> work.omp_parallel_do_directive1@4",
        "3 OMPParallelLoopTrans(work.loop3@9, force=True)"
        " -> work.omp_parallel_do_directive2@9 overruling [carried-dependence]",
    ]


def test_inner_steps_are_nested(tree):
    class Both(Transformation):
        def apply(self, node, options=None):
            for loop in node.walk(ir.Loop, stop_type=ir.Loop):
                ChunkLoopTrans().apply(loop, options)

    Both().apply(tree.find("work"), {"chunksize": 4})
    assert [line.partition(" ->")[0] for line in str(tree.log).splitlines()] == [
        "1 Both(work@1, chunksize=4)",
        "  1.1 ChunkLoopTrans(work.loop1@4, chunksize=4)",
        "  1.2 ChunkLoopTrans(work.loop4@9, chunksize=4)",
    ]


def test_a_step_that_is_rolled_back_is_undone(tree):
    with ir.transaction(keep=False):
        LoopTilingTrans().apply(tree.find("work.loop1"), tiledims=[4, 4])
    assert [step.outcome for step in tree.log] == ["undone"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda routine: routine.walk(ir.Literal)[0].replace_with(ir.integer(2)),
        lambda routine: routine.children[1].detach(),
        lambda routine: setattr(routine.children[0], "preceding_comment", "note"),
        lambda routine: routine.symbol_table.new_symbol("t", datatype=ir.REAL_TYPE),
        lambda routine: routine.symbol_table.rename_symbol(routine.symbol_table.lookup("i"), "k"),
        lambda routine: setattr(routine, "name", "other"),
    ],
)
def test_a_direct_edit_is_a_step(tree, edit):
    edit(tree.find("work"))
    assert [(step.transformation, step.outcome) for step in tree.log] == [("edit", "applied")]


def test_a_run_of_edits_is_one_step(tree):
    for assignment in tree.walk(ir.Assignment):
        assignment.rhs.replace_with(ir.integer(0))
    assert str(tree.log) == "1 edit(work@6, work@10)"


def test_a_class_that_is_given_no_node_cannot_hide_its_edits(tree):
    class Hidden(Transformation):
        def apply(self):
            tree.find("work.loop3").detach()

    Hidden().apply()
    assert [step.transformation for step in tree.log] == ["edit"]


def test_looking_and_writing_are_not_steps(tree):
    OMPParallelLoopTrans().apply(tree.find("work.loop1"))
    tree.view()
    parallelism_of(tree.find("work.loop3"))
    tree.find("work.loop3").copy().loop_body.pop_all_children()
    psytrans.write(tree, reformat=True)
    assert len(tree.log) == 1


def test_an_option_is_logged_as_it_was_then(tree):
    private = [tree.find("work").symbol_table.lookup("b")]
    OMPParallelLoopTrans().apply(tree.find("work.loop1"), force_private=iter(private))
    private.clear()
    assert tree.log[0].options == {"force_private": ["b"]}


@pytest.mark.parametrize(("last", "loops"), [(0, 3), (1, 4), (2, 3), (3, 4)])
def test_stopping_after_a_step_keeps_the_work_so_far(tree, last, loops):
    with stopping_after(last), ir.transaction():
        ChunkLoopTrans().apply(tree.find("work.loop1"))
        tree.find("work.loop4").detach()
        ChunkLoopTrans().apply(tree.find("work.loop3"))
    assert (len(tree.log), len(tree.walk(ir.Loop))) == (last, loops)


def test_every_node_is_found_by_its_address():
    tree = psytrans.parse(NAMESAKES)
    assert [routine.address for routine in tree.walk(ir.Routine)] == ["step", "step/f", "step#2"]
    assert tree.walk(ir.Literal)[0].address == "step.assignment1.literal1"
    for node in tree.walk(ir.Node):
        assert tree.find(node.address) is node


def test_addresses_follow_edits(tree):
    first, second = tree.walk(ir.Loop, stop_type=ir.Loop)
    assert second.address == "work.loop3"
    first.detach()
    tree.find("work").name = "other"
    assert (second.address, first.address) == ("other.loop1", "<detached loop>")
    with pytest.raises(AddressError, match=r"no node 'work\.loop1'"):
        LoopFuseTrans().apply(tree.find("work.loop1"), second)


def test_a_node_on_the_include_path_has_an_address(source):
    files = {"lib.f90": "module lib\ncontains\nsubroutine sub\ndo i = 1, 2\nend do\nend\nend\n"}
    tree = source("use lib\ncall sub\nend\n", files=files).tree
    (loop,) = tree.walk(ir.Call)[0].get_callees()[0].walk(ir.Loop)
    assert loop.address == "lib::sub.loop1"
    assert tree.find(loop.address) is loop
