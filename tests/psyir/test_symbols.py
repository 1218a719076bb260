"""Symbol tables, and the types and kinds of symbols."""

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir

KINDS = """
module kinds
  use iso_fortran_env, only: real32
  integer, parameter :: dp = selected_real_kind(12), sp = real32
  real(dp) :: field(3, 0:4)
  integer, private :: hidden
end module kinds
"""
USER = """
subroutine work(x)
  use kinds, wp => dp
  use absent, only: stranger
  implicit integer (a-c)
  real(wp) :: x
  real(sp), save :: y
  count = field(1, 1) + z + hidden + stranger
end subroutine work
"""


@pytest.fixture
def user(source):
    return source(USER, files={"kinds.f90": KINDS}).routine().symbol_table


def test_lookup_ignores_case_and_sees_the_host(work, other):
    assert work.symbol_table.lookup("SCALE").is_modulevar
    assert other.symbol_table.lookup("scale").is_automatic
    assert ("t" in work.symbol_table, "wp" in work.symbol_table) == (True, False)
    with pytest.raises(KeyError):
        work.symbol_table.lookup("nothing")


def test_arguments_and_shapes(work):
    n, a, b = work.symbol_table.argument_list
    assert n.interface == ir.ArgumentInterface(ir.Intent.READ)
    assert [bound.debug_string() for bound in a.shape[0]] == ["0", "n"]
    assert (a.datatype.element.kind, b.shape[1].upper) == (8, ir.Extent.ATTRIBUTE)


@pytest.mark.parametrize(
    ("name", "category", "kind"),
    [
        ("x", "real", 8),
        ("y", "real", 4),
        ("field", "real", 8),
        ("count", "integer", 4),
        ("z", "real", 4),
        ("hidden", "real", 4),
    ],
)
def test_types_come_through_include_paths_and_implicit_rules(user, name, category, kind):
    element = user.lookup(name).datatype.element
    assert (element.intrinsic.value, element.kind) == (category, kind)


def test_an_import_knows_its_definition(user):
    wp = user.lookup("wp")
    assert (wp.definition.name, wp.interface.orig_name, wp.is_constant) == ("dp", "dp", True)
    assert user.lookup("dp", otherwise=None) is None
    assert user.lookup("y").is_static


def test_a_definition_in_another_file_cannot_be_edited(user):
    definition = user.lookup("wp").definition
    with pytest.raises(ir.GenerationError, match="include path"):
        definition.table.rename_symbol(definition, "double")


def test_a_script_can_vouch_for_an_unknown_type(user):
    stranger = user.lookup("stranger")
    assert stranger.datatype == ir.UnresolvedType()
    stranger.specialise(ir.DataSymbol, datatype=ir.INTEGER_TYPE)
    assert stranger.datatype == ir.INTEGER_TYPE
    assert ":: stranger" not in user.node.debug_string()


@pytest.mark.parametrize(
    ("root", "name"),
    [("t", "t_1"), ("wp", "wp_1"), ("sum", "sum_1"), ("grid", "grid_1"), ("x" * 70, "x" * 63)],
)
def test_a_new_name_clashes_with_nothing(work, root, name):
    assert work.symbol_table.new_symbol(root, datatype=ir.REAL_TYPE).name == name
    assert f"real :: {name}\n" in work.debug_string()


def test_a_new_name_in_a_module_avoids_the_names_of_its_routines(tree):
    assert tree.children[0].symbol_table.next_available_name("j") == "j_1"


def test_a_new_name_avoids_constructs_implicit_names_and_literal_kinds():
    text = "subroutine s\nuse m\nouter: do i = 1, 2\nx = 1.0e0_wp\nend do outer\nend\n"
    table = psytrans.parse(text).children[0].symbol_table
    assert not any(map(table.is_free, ["outer", "x", "i", "wp"]))


def test_shadowing_and_fixed_names(work, other):
    assert other.symbol_table.new_symbol("wp", shadowing=True, datatype=ir.REAL_TYPE).name == "wp"
    assert work.symbol_table.new_symbol("wp", shadowing=True, datatype=ir.REAL_TYPE).name == "wp_1"
    with pytest.raises(ir.SymbolError):
        work.symbol_table.new_symbol("t", allow_renaming=False)


def test_tags(work):
    table = work.symbol_table
    made = table.find_or_create_tag("counter", "i", datatype=ir.INTEGER_TYPE)
    assert made.name == "i_1"
    assert table.find_or_create_tag("counter") is table.lookup_with_tag("counter") is made
    with pytest.raises(KeyError):
        table.new_symbol("k", tag="counter")


def test_adding_a_symbol_may_not_capture_a_name(work):
    with pytest.raises(ir.SymbolError, match="capture"):
        work.symbol_table.add(ir.DataSymbol("scale", ir.REAL_TYPE))
    with pytest.raises(KeyError):
        work.symbol_table.add(ir.DataSymbol("T", ir.REAL_TYPE))


def test_renaming_reaches_declarations_and_opaque_statements(tree, work, text):
    work.symbol_table.rename_symbol(work.symbol_table.lookup("t"), "u")
    for old in ("real :: t\n", "t = 1 ", "other(t, count=", "*, t\n"):
        text = text.replace(
            old, old.replace("t\n", "u\n").replace("t =", "u =").replace("(t", "(u")
        )
    assert psytrans.write(tree) == text


def test_renaming_reaches_the_kinds_of_literals(tree):
    table = tree.children[0].symbol_table
    table.rename_symbol(table.lookup("wp"), "dp")
    assert "wp" not in psytrans.write(tree)


def test_renaming_may_not_hide_a_symbol(tree, text):
    table = tree.children[0].symbol_table
    with pytest.raises(ir.SymbolError):
        table.rename_symbol(table.lookup("scale"), "j")
    assert psytrans.write(tree) == text


def test_renaming_an_implicit_variable_keeps_its_type(user):
    user.rename_symbol(user.lookup("count"), "total")
    assert "integer :: total" in user.node.debug_string()


def test_only_an_unused_symbol_can_be_removed(work):
    table = work.symbol_table
    with pytest.raises(ir.SymbolError, match="still used"):
        table.remove(table.lookup("i"))
    work.walk(ir.Loop)[1].detach()
    table.remove(table.lookup("i"))
    assert "integer :: j\n" in work.debug_string()


def test_attributes_can_be_set(work):
    j = work.symbol_table.lookup("j")
    j.initial_value = 3
    assert j.is_static
    j.is_constant = True
    assert "integer, parameter :: j = 3\n" in work.debug_string()
    j.is_constant, j.initial_value = False, None
    assert j.is_automatic


def test_imports_visibility_and_arguments_are_written(tree, work):
    work.symbol_table.import_symbol("other_module", "remote", "local")
    work.symbol.visibility = ir.Visibility.PRIVATE
    interface = ir.ArgumentInterface(ir.Intent.WRITE)
    work.symbol_table.append_argument(ir.DataSymbol("s", ir.REAL_TYPE, interface=interface))
    output = psytrans.write(tree)
    for line in (
        "use other_module, only: local => remote",
        "private :: work",
        "subroutine work(n, a, b, s)",
        "real, intent(out) :: s",
    ):
        assert f"{line}\n" in output


def test_a_dummy_that_a_call_names_keeps_its_name():
    text = "module m\ncontains\nsubroutine s(a, n)\nend\nsubroutine t\ncall s(1., n=2)\nend\nend\n"
    table = psytrans.parse(text).walk(ir.Routine)[0].symbol_table
    table.rename_symbol(table.lookup("a"), "b")
    with pytest.raises(psytrans.errors.SymbolError, match="keyword"):
        table.rename_symbol(table.lookup("n"), "k")


NUMBERS = "real*8 d, v(2); real s; integer*8 l; integer*2 h; complex*16 z\n"


def type_of(expression):
    (assignment,) = psytrans.parse(f"{NUMBERS}q = {expression}\nend\n").walk(ir.Assignment)
    return assignment.rhs.datatype


def test_a_specific_name_has_the_kind_that_gfortran_gives_it(tmp_path):
    calls = "amax1(d,d) amin1(s,d) dmax1(s,s) dmin1(s,d) max0(l,l) min0(h,h) max(s,d) dreal(z)"
    calls = f"{calls} zabs(z) cdexp(z) cdsqrt(z) dgamma(d)".split()
    program = NUMBERS + "".join(f"print *, kind({call})\n" for call in calls) + "end\n"
    kinds = run_fortran(tmp_path, {"a.f90": program}).split()
    assert [str(type_of(call).kind) for call in calls] == kinds


@pytest.mark.parametrize("call", ["sind(v)", "bessel_jn(1, d)", "xor(l, l)", "loc(d)"])
def test_an_intrinsic_that_is_not_described_is_not_typed_by_its_first_letter(call):
    assert type_of(call) == ir.UnresolvedType()
    assert type_of("sine(d)") == ir.REAL_TYPE


VERSIONS = """
module m
  interface g
    module procedure g, h
  end interface
contains
  pure real function g(x); intent(in) x; g = x; end function
  integer function h(i); h = i; end function
#ifdef A
  real function varies(); varies = 1; end function
  real function same(); same = 1; end function
#else
  integer function varies(); varies = 1; end function
  real function same(); same = 2; end function
#endif
end module
"""


def test_a_name_with_several_routines_is_not_judged_by_the_first():
    table = psytrans.parse(VERSIONS).children[0].symbol_table
    assert table.lookup("same").datatype == ir.REAL_TYPE
    assert table.lookup("varies").datatype == table.lookup("g").datatype == ir.UnresolvedType()
    assert table.lookup("g").is_pure is None


@pytest.mark.parametrize("kind", ["kind(1d0)", "kinds(2)", "2*sp"])
def test_a_literal_takes_the_value_of_a_kind_that_is_an_expression(kind):
    text = f"integer, parameter :: sp = 4, kinds(2) = [4, 8]\nreal({kind}) :: x\nend\n"
    datatype = psytrans.parse(text).children[0].symbol_table.lookup("x").datatype
    assert ir.Literal("0.1", datatype).debug_string() == "0.1_8"


def test_a_literal_needs_a_kind_that_can_be_written_after_it():
    table = psytrans.parse("use absent\nreal(kind(y)) :: x\nend\n").children[0].symbol_table
    with pytest.raises(ir.GenerationError, match="kind"):
        ir.Literal("0.1", table.lookup("x").datatype)


@pytest.mark.parametrize("name", ["x", "y", "group"])
def test_a_name_that_namelist_files_use_is_not_renamed(name):
    text = "real x, y\nnamelist /group/ x\ncontains\nsubroutine s\nnamelist /inner/ y\nend\nend\n"
    table = psytrans.parse(text).children[0].symbol_table
    with pytest.raises(ir.SymbolError, match="NAMELIST"):
        table.rename_symbol(table.lookup(name), "other")
