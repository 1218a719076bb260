"""What a script can do to declarations through symbols and their tables, and what it cannot."""

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans.fortran import parse_statements


def parsed(text):
    tree = psytrans.parse(text.replace("|", "\n") + "\n")
    return tree, tree.children[0].symbol_table


def test_declarations_made_from_python_values_compile(tmp_path):
    tree, table = parsed("program p|common /c/ w(2), v|w = 1.5|end")
    text = ir.ScalarType(ir.Category.CHARACTER, length=ir.integer(3))
    table.new_symbol("n", datatype=ir.INTEGER_TYPE, is_constant=True, initial_value=-2)
    table.new_symbol("s", datatype=text, initial_value="a'bc")
    table.new_symbol("l", datatype=ir.BOOLEAN_TYPE, initial_value=True)
    table.new_symbol("x", datatype=ir.REAL_DOUBLE_TYPE, initial_value=0.5)
    table.new_symbol("a", datatype=ir.ArrayType(ir.REAL_TYPE, [(table.lookup("n"), 1)]))
    table.new_symbol("b", datatype=ir.ArrayType(ir.REAL_TYPE, [ir.Extent.DEFERRED]))
    table.lookup("w").datatype = ir.ArrayType(ir.INTEGER_TYPE, [3])
    code = "print *, s, ' ', l, kind(x), int(4*x), size(a), allocated(b), w"
    tree.children[0].addchild(*parse_statements(code, table))
    printed = run_fortran(tmp_path, {"p.f90": psytrans.write(tree)})
    assert printed.split() == ["a'b", "T", "8", "2", "4", "F", "1", "1", "1"]
    assert table.lookup("w").has("common")


def test_setting_an_interface_rewrites_the_declaration():
    tree, table = parsed("subroutine s(x)|real x, y, z|save z|end")
    table.lookup("x").interface.access = ir.Intent.READ
    table.lookup("y").interface = ir.StaticInterface()
    table.lookup("z").interface = ir.AutomaticInterface()
    again = psytrans.parse(psytrans.write(tree)).children[0].symbol_table
    interfaces = [str(again.lookup(name).interface) for name in "xyz"]
    assert interfaces == ["argument(in)", "static", "automatic"]


@pytest.mark.parametrize(
    "declaration", ["real x", "real, private :: x", "real x|private x", "private|real x"]
)
@pytest.mark.parametrize("visibility", ir.Visibility)
def test_visibility_can_be_set_however_it_was_given(declaration, visibility):
    tree, table = parsed(f"module m|{declaration}|end")
    table.lookup("x").visibility = visibility
    output = psytrans.write(tree)
    assert psytrans.parse(output).children[0].symbol_table.lookup("x").visibility is visibility
    assert output.count("real") == 1


def test_a_module_added_with_a_wildcard_gets_a_use_with_no_only():
    tree, table = parsed("subroutine s|implicit none|end")
    table.add(ir.ContainerSymbol("iso_c_binding", wildcard_import=True))
    assert psytrans.write(tree) == "subroutine s\nuse iso_c_binding\nimplicit none\nend\n"
    assert table.lookup("c_int").is_constant


def rename(table):
    table.rename_symbol(table.lookup("x"), "y")


def remove(table):
    table.remove(table.lookup("x"))


def retype(table):
    table.lookup("x").datatype = ir.INTEGER_TYPE


def save(table):
    table.lookup("x").interface = ir.StaticInterface()


@pytest.mark.parametrize(
    ("body", "edit", "reason"),
    [
        ("use absent|x = 1", rename, "declared elsewhere"),
        ("real x|contains|subroutine t|real y|x = y|end", rename, "would hide"),
        ("real x|contains|subroutine t|y = 1|end", rename, "capture"),
        ("real x|x = 1", remove, "still used"),
        ("real x|!$omp parallel private(x)|i = 1|!$omp end parallel", remove, "directive"),
        ("real x /1./", remove, "not understood"),
        ("#ifdef A|real x|#else|real*8 x|#endif", retype, "#if group"),
        ("use absent, only: x", save, "not declared here"),
        ("", lambda table: table.add(ir.DataSymbol("a b", ir.REAL_TYPE)), "not a Fortran name"),
        ("real x", lambda table: table.new_symbol("x", allow_renaming=False), "already in use"),
        ("", lambda table: table.specify_argument_list([ir.DataSymbol("x")]), "not in this"),
        ("real x", lambda table: setattr(table.lookup("x"), "name", "y"), "rename_symbol"),
    ],
)
def test_a_refused_edit_changes_nothing(body, edit, reason):
    tree, table = parsed(f"subroutine s|{body}|end")
    before = psytrans.write(tree)
    with pytest.raises(ir.SymbolError, match=reason):
        edit(table)
    assert psytrans.write(tree) == before
