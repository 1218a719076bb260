"""The verdicts of `explain`, their reasons, and that the schedules do as it says."""

import json
import re
from dataclasses import replace

import pytest
from workload import WORKLOADS

import psytrans
from psytrans.config import current_config, using_config
from psytrans.errors import SourceError
from psytrans.psyir import Loop
from psytrans.transformations import ChunkLoopTrans


@pytest.fixture
def explained(program):
    """The reports for the statements of `work`."""

    def make(body, config=None, **declarations):
        case = program(body, **{"real": "a(n), b(n), s", **declarations})
        found = psytrans.explain(case.tree, routines=["work"], config=config)
        assert case.output() == case.source
        assert not case.tree.log
        return found.loops

    return make


def marked(reason):
    return [
        place.text[slice(*place.columns)] if place.columns else place.text.strip()
        for place in reason.places
    ]


def verdicts(loop):
    return loop.parallel.verdict, loop.openmp.verdict, loop.opencl.verdict


def test_a_parallel_loop_lists_what_it_needs(explained):
    body = "do i = 1, n\n t = 2*a(i)\n s = max(s, t)\n b(i) = t\nend do\na(1) = t"
    loop = explained(body, local="real(8) :: t")[0]
    assert verdicts(loop) == ("yes", "yes", "yes")
    assert (loop.parallel.private, loop.parallel.last_values) == (("t",), ("t",))
    assert [(r.variable, r.operator) for r in loop.parallel.reductions] == [("s", "max")]
    assert (loop.text, loop.last_line - loop.line, loop.routine) == ("do i = 1, n", 4, "work")


def test_nests_say_which_loop_is_shared_out(explained):
    body = """
        do k = 1, 3
          do j = 1, n
            do i = 2, n
              c(i,j) = c(i-1,j) + k
            end do
          end do
          print *, c(n,n)
        end do
        """
    loops = explained(body, real="c(n,n)")
    assert [verdicts(loop) for loop in loops] == [
        ("no", "holds", "holds"),
        ("yes", "yes", "yes"),
        ("no", "inside", "inside"),
    ]
    assert [loop.depth for loop in loops] == [0, 1, 2]


HELPERS = """
    subroutine remember(x)
      real(8) :: x
      last = x
    end subroutine
    subroutine report(x)
      real(8) :: x
      write (*, *) x
    end subroutine
    recursive subroutine again(x)
      real(8) :: x
      if (x > 9) call again(x)
    end subroutine
    """


@pytest.mark.parametrize(
    ("statements", "proven", "places", "cause", "advice"),
    [
        ("a(i) = a(i-1)", True, ["a(i)", "a(i-1)"], "sets in an earlier", "in order"),
        ("a(i) = a(i+1)", True, ["a(i+1)", "a(i)"], "replaces what", "copy of 'a'"),
        ("a(i) = a(i+1) + a(i-1)", True, ["a(i)", "a(i-1)"], "sets in an earlier", "in order"),
        ("a(1) = b(i)", True, ["a(1)"], "sets the same storage", "element of its own"),
        ("a(m(i)) = b(i)", False, ["a(m(i))"], "subscripts", "ignore_dependencies_for"),
        ("k = k + 1\na(k) = 0", True, ["k", "k"], "earlier iteration", "from the counter"),
        ("if (b(i) > 0) t = b(i)\na(i) = t", False, ["t", "t"], "may not have run", "set 't'"),
        ("if (b(i) > 0) s = i", False, ["s"], "read after the loop", "local variable"),
        ("w(1) = 0\na(i) = w(2)", False, ["w(1)", "w(2)"], "may not cover", "all of 'w'"),
        ("print *, i", True, ["print *, i"], "the PRINT at line", "out of the loop"),
        ("call report(a(i))", True, ["call report(a(i))", "write (*, *) x"], "WRITE", "flag"),
        ("call remember(a(i))", False, ["call remember(a(i))", "last"], "module variable", "local"),
        ("call absent(a(i))", False, ["call absent(a(i))"], "'absent' was not found", "-I"),
        (
            "call again(a(i))",
            False,
            ["call again(a(i))", "if (x > 9) call again(x)"],
            "recursive",
            "loop",
        ),
        ("call random_number(a(i))", True, ["call random_number(a(i))"], "RANDOM", "before"),
        ("if (a(i) > 0) exit", True, ["if (a(i) > 0) exit"], "the EXIT at line", "search"),
        ("if (a(i) > 0) stop", True, ["if (a(i) > 0) stop"], "stop the program", "flag"),
    ],
)
def test_a_reason_gives_the_cause_the_places_and_a_way_forward(
    explained, statements, proven, places, cause, advice
):
    loop = explained(
        f"do i = 2, n - 1\n{statements}\nend do",
        integer="m(n)",
        local="real(8) :: t, w(n)",
        module="real(8) :: last",
        contains=HELPERS,
    )[0]
    reason = loop.parallel.reasons[0]
    assert verdicts(loop) == ("no" if proven else "unproven", "no", "no")
    assert (reason.proven, marked(reason)) == (proven, places)
    assert cause in reason.text
    assert advice in reason.advice


def test_an_unknown_call_is_one_reason_however_many_arguments_it_has(explained):
    (loop,) = explained("do i = 1, n\n call absent(a, b, s)\nend do")
    assert len(loop.parallel.reasons) == 1


@pytest.mark.parametrize("inner", ["call absent(x)", "read *, x"])
def test_what_a_callee_hands_to_opaque_code_is_not_said_to_be_written(explained, inner):
    relay = f"subroutine relay(x)\n real(8) :: x\n last = x\n {inner}\nend subroutine"
    body = "do i = 1, n\n call relay(s)\nend do"
    (loop,) = explained(body, contains=relay, module="real(8) :: last")
    assert any("reached through 'relay'" in reason.text for reason in loop.parallel.reasons)
    assert not any("write of s" in reason.text for reason in loop.parallel.reasons)


def test_an_array_statement_names_what_is_not_declared(source):
    text = "subroutine work(a)\n use far\n real :: a(9)\n a(:) = limit\nend\n"
    (reason,) = psytrans.explain(source(text).tree).loops[0].parallel.reasons
    assert ("'limit'" in reason.text, "'far'" in reason.advice) == (True, True)


def test_pointers_are_offloaded_under_a_test_but_not_threaded(explained):
    body = "p => x\nq => x\ndo i = 1, n - 1\n p(i) = q(i+1)\nend do"
    (loop,) = explained(body, local="real(8), pointer :: p(:), q(:)\nreal(8), target :: x(n)")
    assert verdicts(loop) == ("if-disjoint", "no", "yes")
    assert loop.parallel.disjoint == (("p", "q"),)
    assert "aliases" in loop.parallel.reasons[0].text


def test_a_parallel_loop_that_a_schedule_refuses_says_why(explained):
    (loop,) = explained("do i = 1, n\n c(i) = 'x'\nend do", local="character :: c(n)")
    assert (loop.parallel.verdict, loop.opencl.verdict) == ("yes", "no")
    assert loop.opencl.reason.code == "not-lowerable"
    config = replace(current_config(), reproducible=True)
    (loop,) = explained("do i = 1, n\n s = s + a(i)\nend do", config=config)
    assert verdicts(loop) == ("yes", "no", "no")
    assert "--reproducible" in loop.openmp.reason.advice
    assert loop.opencl.reason.code == "regrouping"


def test_a_loop_that_the_schedule_passes_over_says_so(explained):
    (loop,) = explained("do i = 1, 3\n a(i) = 0\nend do")
    assert (loop.parallel.verdict, loop.openmp.reason.code) == ("yes", "not-worthwhile")


def test_a_pure_routines_loop_runs_only_inside_its_callers(explained):
    function = """
        pure real(8) function total(x)
          real(8), intent(in) :: x
          integer :: l
          total = 0
          do l = 1, 4
            total = total + x**l
          end do
        end function
        """
    body, unfused = (
        "do i = 1, n\n a(i) = total(b(i))\nend do",
        replace(current_config(), fuse=False),
    )
    for config in (None, unfused):
        outer, inner = explained(body, contains=function, config=config)
        assert verdicts(inner) == ("yes", "inside", "inside")
        assert inner.opencl.kernels == outer.opencl.kernels
    (alone,) = explained("s = total(s)", contains=function, config=unfused)
    assert (alone.openmp.reason.code, alone.opencl.reason.code) == ("pure-routine", "pure")


def test_array_statements_and_other_loops_are_listed(explained):
    body = """
        a(2:) = a(:n-1)
        s = sum(a*b)
        where (a > 0)
          b = 1
        end where
        b(1:2) = pack(a, a > 0)
        do concurrent (i = 1:n, j = 1:2)
          c(i,j) = 0
        end do
        do while (s > 1)
          s = s/2
        end do
        """
    loops = explained(body, real="a(n), b(n), c(n,2), s")
    assert [(loop.kind, loop.parallel.verdict) for loop in loops] == [
        *[("array", "yes")] * 3,
        ("array", "unproven"),
        ("do concurrent", "yes"),
        ("do while", "no"),
    ]
    assert [r.operator for r in loops[1].parallel.reductions] == ["+"]
    assert loops[4].openmp.verdict == "yes"


def test_opaque_statements_are_listed_with_their_effects(source):
    text = """
        #define TWICE(x) call twice(x, x)
        subroutine work(a)
          include 'absent.h'
          real :: a
          do i = 1, 3
            TWICE(a)
          end do
          write (*, 10) a
          go to 20
        10 format (f8.2)
        20 continue
        end
        """
    found = psytrans.explain(source(text, "case.F90").tree)
    assert [(each.line, each.effect, each.in_loop) for each in found.opaque] == [
        (4, "declaration", False),
        (7, "anything", True),
        (9, "input-output", False),
        (10, "jump", False),
    ]
    (reason,) = found.loops[0].parallel.reasons
    assert (reason.code, "--preprocess" in reason.advice) == ("opaque-statement", True)


@pytest.mark.parametrize("name", ["barotropic_cg", "hyperdiffusion", "vertical_diffusion"])
def test_the_schedules_do_as_it_says(name):
    (workload,) = (each for each in WORKLOADS if each.name == name)
    found = psytrans.explain(workload / "kernel.f90")
    tree = psytrans.read(workload / "kernel.f90")
    psytrans.schedule(tree, "opencl")
    written = set(re.findall(r"psy%kernel\(\d+, '(\w+)'", psytrans.write(tree)))
    named = {name for loop in found.loops for name in loop.opencl.kernels}
    assert named
    assert named <= written
    # The rest finish a reduction, or fill a table for the schedule.
    assert all(re.search("total|slot", name) for name in written - named)
    for loop in found.loops:
        for outcome in (loop.openmp, loop.opencl):
            assert outcome.verdict in ("yes", "inside") or loop.parallel.reasons or outcome.reason


def test_without_fusion_exactly_the_loops_that_it_names_get_directives(source):
    path = next(each for each in WORKLOADS if each.name == "vertical_diffusion") / "kernel.f90"
    config = replace(current_config(), fuse=False)
    found, tree = psytrans.explain(path, config=config), psytrans.read(path)
    with using_config(config):
        psytrans.schedule(tree, "openmp")
    mapped = psytrans.emit.write_mapped(tree)
    lines = enumerate(mapped.text.splitlines(), 1)
    shared = {mapped.origin(n).line for n, line in lines if "!$omp parallel do" in line}
    assert shared == {loop.line for loop in found.loops if loop.openmp.verdict == "yes"}


def test_a_transformed_tree_is_explained_as_it_stands(program):
    case = program("do i = 1, n\n a(i) = 0\nend do", real="a(n)")
    ChunkLoopTrans().apply(case.tree.walk(Loop)[0])
    found = psytrans.explain(case.tree, routines="work")
    assert [loop.depth for loop in found.loops] == [0, 1]
    assert "ChunkLoopTrans" in found.html()
    assert "psy%" not in found.html()


def test_a_missing_routine_is_an_error(program):
    with pytest.raises(SourceError, match="no routine 'other'"):
        psytrans.explain(program("").tree, routines=["other"])


def test_every_key_of_the_json_is_documented(program, request):
    body = "do i = 2, n\n a(i) = a(i-1)\nend do\ns = sum(a)\nprint *, s"
    text = psytrans.explain(program(body, real="a(n), s").tree, routines=["work"]).json()
    manual = (request.config.rootpath / "docs/explain.md").read_text()
    assert json.loads(text)["version"] == 1
    assert {key for key in re.findall(r'"([\w-]+)":', text) if f"`{key}`" not in manual} == set()
