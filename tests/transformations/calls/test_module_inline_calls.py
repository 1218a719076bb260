"""Which calls reach the copy, where it goes, and when an existing one is used."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import run_fortran

import psytrans
from psytrans.psyir import Assignment, Call, Container, Loop, Routine, Visibility, integer
from psytrans.transformations import InlineTrans, KernelModuleInlineTrans, TransformationError

SUB = """
! Doubles and adds.
subroutine sub(n, by)   ! by is optional
  integer :: n
  integer, optional :: by
  n = 2*n   +   1  ! odd
  if (present(by)) n = n + by
end subroutine sub
"""
TWICE = "call sub(n)\ncall sub(by=3, n=n)"


def calls(case, name="sub"):
    found = case.tree.walk(Call, declarations=True)
    return [call for call in found if call.routine.name.lower() == name]


def copies(case):
    return [routine.name for routine in case.tree.walk(Routine) if "_inlined_" in routine.name]


def inline_each(case, name="sub", **options):
    for call in calls(case, name):
        KernelModuleInlineTrans().apply(call, **options)


def refusal_of(case, call):
    with pytest.raises(TransformationError) as refusal:
        KernelModuleInlineTrans().apply(call)
    assert case.output() == case.source
    return refusal.value.code


def test_the_copy_is_private_and_keeps_its_text(library):
    case = library(SUB)
    (copy,) = KernelModuleInlineTrans().apply(calls(case)[0])
    assert copy.symbol.visibility is Visibility.PRIVATE
    assert (
        SUB.replace(" sub", " sub_inlined_").replace("_inlined_routine", "routine") in case.output()
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["sub_inlined_"]),
        ({"update_all": False}, ["sub_inlined_"]),
        ({"reuse_existing": False}, ["sub_inlined_"]),
        ({"update_all": False, "reuse_existing": False}, ["sub_inlined_", "sub_inlined__1"]),
    ],
)
def test_how_many_copies_two_calls_get(library, options, expected):
    case = library(SUB, body=TWICE)
    inline_each(case, **options)
    assert copies(case) == expected
    assert not calls(case)
    case.assert_runs_like_original()


def test_update_all_false_leaves_the_other_call(library):
    case = library(SUB, body=TWICE)
    first, second = calls(case)
    KernelModuleInlineTrans().apply(first, options={"update_all": False})
    assert (first.routine.name, second.routine.name) == ("sub_inlined_", "sub")


def test_update_all_reaches_every_scope_and_name(library):
    case = library(
        "pure integer function sub(n)\ninteger, intent(in) :: n\nsub = n + 1\nend function",
        body="""
            real :: w(sub(n))
            n = sub(n) + size(w) + other(n)
            print *, sub(n)
            block
              n = sub(n)
            end block
            call inner
            contains
            subroutine inner
              n = sub(n)
            end subroutine""",
        contains="""
            pure integer function other(n)
              use lib, only: renamed => sub
              integer, intent(in) :: n
              integer :: sub(20)
              sub = 5
              other = renamed(n) + sub(2)
            end function""",
    )
    KernelModuleInlineTrans().apply(calls(case)[0])
    assert case.output().count("sub_inlined_(n)") == 7
    case.assert_runs_like_original()


def test_a_local_call_is_left_alone(library):
    case = library(SUB)
    (call,) = calls(case)
    KernelModuleInlineTrans().apply(call)
    once = case.output()
    assert KernelModuleInlineTrans().apply(call, reuse_existing=False) == []
    assert case.output() == once


def test_a_copy_that_a_script_changed_is_not_reused(library):
    case = library(SUB, body=TWICE)
    first, second = calls(case)
    (copy,) = KernelModuleInlineTrans().apply(first, update_all=False)
    copy.walk(Assignment)[0].rhs.replace_with(integer(0))
    KernelModuleInlineTrans().apply(second)
    assert second.routine.name == "sub_inlined__1"


def test_a_copy_whose_helper_was_changed_is_not_reused(library):
    helper = "subroutine helper(n)\nn = n + 1\nend subroutine"
    routine = "subroutine sub(n)\ncall helper(n)\nend subroutine\n"
    case = library(routine + helper, spec="private helper", body="call sub(n)\ncall sub(n)")
    first, second = calls(case)
    KernelModuleInlineTrans().apply(first, update_all=False)
    case.routine("helper_inlined_").walk(Assignment)[0].rhs.replace_with(integer(0))
    KernelModuleInlineTrans().apply(second)
    assert len(copies(case)) == 4


def test_two_routines_share_the_copy_of_a_helper(library):
    text = "".join(
        f"subroutine {name}(n)\nn = n + {step}\n{call}\nend subroutine\n"
        for name, step, call in [("a", 1, "call h(n)"), ("b", 2, "call h(n)"), ("h", 3, "")]
    )
    case = library(text, spec="private h", host="use lib", body="call a(n)\ncall b(n)")
    inline_each(case, "a")
    inline_each(case, "b")
    assert copies(case) == ["a_inlined_", "h_inlined_", "b_inlined_"]
    case.assert_runs_like_original()


def test_keywords_follow_the_dummies_of_a_reused_copy(library):
    case = library(SUB, body=TWICE)
    first, second = calls(case)
    (copy,) = KernelModuleInlineTrans().apply(first, update_all=False)
    table = copy.symbol_table
    for old, new in [("n", "spare"), ("by", "n"), ("spare", "by")]:
        table.rename_symbol(table.lookup(old), new)
    copy.name = "mine"
    KernelModuleInlineTrans().apply(second)
    assert second.debug_string().strip() == "call mine(n=3, by=n)"
    case.assert_runs_like_original()


def test_equal_text_over_other_variables_is_not_reused(library):
    step = "integer :: step = {}\ncontains\nsubroutine sub(n)\nn = n + step\nend subroutine"
    case = library(
        "subroutine sub(n)\nn = n + step\nend subroutine",
        spec="integer :: step = 1",
        others=f"module twin\n{step.format(50)}\nend module",
        host="use lib, only: sub\nuse twin, only: twin_sub => sub",
        body="call sub(n)\ncall twin_sub(n)",
    )
    inline_each(case)
    inline_each(case, "twin_sub")
    assert len(copies(case)) == 2
    case.assert_runs_like_original()


def test_a_copy_from_an_earlier_run_is_reused(library):
    case = library(SUB, body=TWICE)
    KernelModuleInlineTrans().apply(calls(case)[0], update_all=False)
    case.tree = psytrans.parse(case.files["lib.f90"] + case.output())
    inline_each(case)
    assert copies(case) == ["sub_inlined_"]


def test_the_name_avoids_locals_of_the_caller_and_the_callee(library):
    case = library(
        "subroutine sub(n)\ninteger n, sub_inlined_\nsub_inlined_ = 2\nn = sub_inlined_\nend",
        body="integer :: SUB_INLINED__1\ncall sub(n)",
    )
    inline_each(case)
    assert copies(case) == ["sub_inlined__2"]
    case.assert_runs_like_original()


def test_a_long_name_is_cut_to_leave_room_for_the_suffix(library):
    name = "s" * 63
    case = library(f"subroutine {name}(n)\ninteger n\nend", host="use lib", body=f"call {name}(n)")
    inline_each(case, name)
    assert copies(case) == ["s" * 54 + "_inlined_"]


GENERIC = {
    "spec": "private\npublic sub\ninterface sub\nmodule procedure sub, of_real\nend interface",
    "body": "real :: x\nx = n\ncall sub(n)\ncall sub(x)\ncall sub(n)\nn = n + x",
}
SPECIFICS = """
subroutine sub(n)
  x = n
  call sub(x)
  n = x
end subroutine
subroutine of_real(x)
  {}
  x = 2*x
end subroutine
"""


@pytest.mark.parametrize("update_all", [True, False])
def test_a_generic_comes_whole_and_once(library, update_all):
    case = library(SPECIFICS.format(""), **GENERIC)
    for call in case.routine().walk(Call):
        KernelModuleInlineTrans().apply(call, update_all=update_all)
    assert len(copies(case)) == 2
    assert len({call.routine.name for call in case.routine().walk(Call)}) == 1
    case.assert_runs_like_original()


def test_a_specific_with_state_stays_behind(library):
    case = library(SPECIFICS.format("integer :: count = 0\ncount = count + 1"), **GENERIC)
    first, second, third = calls(case)
    assert refusal_of(case, second) == "split-state"
    KernelModuleInlineTrans().apply(first)
    assert second.routine.name == "sub"
    assert third.routine.name == first.routine.name != "sub"
    case.assert_runs_like_original()


@pytest.mark.parametrize("update_all", [True, False])
def test_callers_outside_modules_share_a_new_module(source, update_all):
    case = source(
        f"module lib\ncontains{SUB}end module lib\n"
        "subroutine outside(n)\nuse lib\ncall sub(n)\ncall sub(n)\nend\n"
        "use lib\nn = 1\ncall sub(n)\ncall outside(n)\ncall inner\nprint *, n\n"
        "contains\nsubroutine inner\ncall sub(n, by=2)\nend subroutine\nend\n"
    )
    inline_each(case, update_all=update_all)
    assert copies(case) == ["sub_inlined_"]
    assert [module.name for module in case.tree.walk(Container)[1:]] == [
        "lib",
        "outside_inlined_mod",
    ]
    assert not calls(case)
    case.assert_runs_like_original()


def test_a_main_program_can_call_what_was_copied_as_a_specific(source):
    case = source(
        f"module lib\ninterface any\nmodule procedure sub\nend interface\ncontains{SUB}end module\n"
        "use lib\nn = 1\ncall any(n)\ncall sub(n, by=2)\nprint *, n\nend\n"
    )
    inline_each(case, "any")
    inline_each(case)
    assert copies(case) == ["sub_inlined_"]
    case.assert_runs_like_original()


def test_a_generic_in_opaque_text_may_be_the_intrinsic(library):
    case = library(
        "integer function doubled(c)\ncharacter c\ndoubled = 2*ichar(c)\nend function",
        spec="interface abs\nmodule procedure doubled\nend interface",
        host="use lib",
        body="n = abs('a')\nprint *, abs(-n)",
    )
    inline_each(case, "abs")
    assert copies(case) == ["doubled_inlined_"]
    case.assert_runs_like_original()


MACRO = """
#define BUMPED (k + step)
module lib
  implicit none
  integer :: step = 3
contains
  subroutine sub(k)
    integer :: k
    k = 2*BUMPED
  end subroutine
end module
module app
  use lib, only: sub
  integer :: step = 50, k = 7
contains
  subroutine work(n)
    call sub(n)
  end subroutine
end module
use app
n = 1
call work(n)
print *, n
end
"""


def test_the_names_in_a_macro_are_imported_too(source):
    case = source(MACRO, name="case.F90")
    inline_each(case)
    case.assert_runs_like_original()


def test_a_macro_that_names_a_dummy_cannot_be_inlined(source):
    case = source(MACRO, name="case.F90")
    with pytest.raises(TransformationError):
        InlineTrans().apply(calls(case)[0], permit_codeblocks=True)
    assert case.output() == case.source


def test_an_include_file_of_another_folder_is_written_out(source):
    files = {
        "sizes.h": "integer, parameter :: step = 3\ninteger :: total\ncommon /c/ total\n",
        "sub.f90": "subroutine sub(n)\ninclude 'sizes.h'\ntotal = n\nn = n + step\nend\n",
    }
    case = source(CALLER.format("call sub(n)") + MAIN, files=files)
    inline_each(case)
    assert "include" not in case.output()
    case.assert_runs_like_original()


def test_a_caller_in_a_submodule_sees_its_ancestors_private_names(source):
    case = source(
        """
        module lib
          integer, private :: total = 0
          interface
            module subroutine work(n)
            end subroutine
          end interface
        contains
          subroutine sub(n)
            total = total + n
            n = total
          end subroutine
        end module
        submodule (lib) impl
        contains
          module subroutine work(n)
            call sub(n)
          end subroutine
        end submodule
        use lib
        n = 2
        call work(n)
        call work(n)
        print *, n
        end
        """
    )
    inline_each(case)
    assert copies(case) == ["sub_inlined_"]
    case.assert_runs_like_original(flags=["-flto"])


def test_a_copy_exists_only_where_its_module_is_used(library):
    case = library(
        "subroutine sub(n)\ninteger n\nn = n + step\nend subroutine",
        spec="integer :: step = 3",
        host="#ifdef LIB\nuse lib\n#endif\nimplicit none",
        body="#ifdef LIB\ncall sub(n)\n#endif",
        name="case.F90",
    )
    inline_each(case)
    case.assert_runs_like_original(flags=["-DLIB"])
    case.files.clear()
    case.assert_runs_like_original()


def test_a_call_that_may_reach_something_else_is_refused(library):
    case = library(SUB, host="#ifdef LIB\nuse lib\n#endif", name="case.F90")
    assert refusal_of(case, calls(case)[0]) == "conditional-callee"


CALLER = """
module app
  integer :: total = 4
contains
  subroutine work(n)
    {}
  end subroutine
end module
"""
MAIN = "use app\nn = 1\ncall work(n)\nprint *, n, total\nend\n"


def test_an_external_may_use_the_callers_module(source):
    external = "subroutine sub(n)\nuse app, only: sum => total\nsum = sum + n\nend\n"
    case = source(CALLER.format("call sub(n)") + external + MAIN)
    inline_each(case)
    case.assert_runs_like_original()


@pytest.mark.parametrize("uses", ["", "use app"])
def test_a_module_that_is_compiled_later_cannot_be_used(source, uses):
    later = f"module later\n{uses}\ninteger :: k\nend module\n"
    external = "subroutine sub(n)\nuse later\nk = n\nend\n"
    case = source(CALLER.format("call sub(n)") + later + external + MAIN)
    assert refusal_of(case, calls(case)[0]) == "module-order"


def test_a_call_that_only_an_implicit_interface_allows_is_refused(source):
    case = source(CALLER.format("call sub(n)") + "subroutine sub(x)\nx = 0\nend\n" + MAIN)
    assert refusal_of(case, calls(case)[0]) == "argument-mismatch"


def test_keywords_of_an_interface_body_become_the_routines(source):
    body = "interface\nsubroutine sub(j, i)\nend subroutine\nend interface\ncall sub(i=5, j=n)"
    case = source(CALLER.format(body) + "subroutine sub(i, j)\ni = i - j\nend\n" + MAIN)
    inline_each(case)
    case.assert_runs_like_original()


FIXED = """\
C     A comment in column one
      SUBROUTINE SUB(N)
      DIMENSION X(3)
      DO 10 I = 1, 3
         X(I) = I *
     &      0.5
   10 CONTINUE
      N = N + 2*SUM(X)
      PRINT 20, N
   20 FORMAT(I5, 4H DID)
      END
"""


def test_fixed_form_goes_to_free_form(source):
    case = source(CALLER.format("call sub(n)") + MAIN, files={"sub.f": FIXED})
    inline_each(case)
    assert "A comment in column one" in case.output()
    case.assert_runs_like_original()


def test_free_form_goes_to_fixed_form(source):
    terms = " + ".join(["n*1000"] * 12)
    free = f"subroutine sub(n)\n  ! Long.\n  do i = 1, 2; n = {terms} &\n + i\n end do\nend\n"
    text = "      N = 1\n      CALL SUB(N)\n      PRINT *, N\n      END\n"
    case = source(text, name="case.f", files={"sub.f90": free})
    inline_each(case)
    assert len(case.tree.walk(Loop)) == 1
    case.assert_runs_like_original()


def test_routines_that_do_not_make_the_call_stay_unparsed(library):
    bystander = "subroutine bystander(n)\ninteger n\nn = 1\nend subroutine"
    host = "use lib, only: scale_up => sub"
    case = library(SUB, host=host, body="call scale_up(n)", contains=bystander)
    KernelModuleInlineTrans().apply(case.routine().walk(Call)[0], update_all=False)
    assert case.routine("bystander").pending


def test_the_example_runs(tmp_path):
    folder = Path(psytrans.__file__).parents[1] / "examples" / "module_inline"
    command = ["-m", "psytrans", "-s", "inline_calls.py", "-I", ".", "heat.f90"]
    done = subprocess.run(
        [sys.executable, "-B", *command], cwd=folder, capture_output=True, text=True, check=True
    )
    assert done.stdout.count("subroutine smooth_inlined_(") == 1
    assert "call tally(" in done.stdout
    files = {name: (folder / name).read_text() for name in ("stencils.f90", "heat.f90")}
    assert run_fortran(tmp_path, files | {"heat.f90": done.stdout}) == run_fortran(tmp_path, files)


GUARDED = """
module m
contains
#ifdef A
subroutine two(y)
y = 1
end
#else
subroutine two(y)
y = 2
end
#endif
end
#undef A
program p
use m
call two(y)
print *, y
end
"""
IN_DIRECTIVE = """
#define VAR t
module m
contains
subroutine fill(a)
real :: a(9), t
!$omp parallel do private(VAR)
do i = 1, 9
t = i
a(i) = t
end do
end
subroutine outer(a)
real :: a(9), t
t = 1
call fill(a)
a = a + t
end
end
"""


@pytest.mark.parametrize(
    ("text", "transformation"), [(GUARDED, KernelModuleInlineTrans), (IN_DIRECTIVE, InlineTrans)]
)
def test_a_macro_outside_the_statements_keeps_its_meaning(source, text, transformation):
    case = source(text, name="case.F90")
    with pytest.raises(TransformationError, match="macro"):
        transformation().apply(case.tree.walk(Call)[0])
    assert case.output() == case.source
