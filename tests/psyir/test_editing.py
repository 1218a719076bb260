"""Building, copying and editing nodes, and undoing that."""

import pytest
from support import run_fortran

import psytrans
from psytrans import psyir as ir
from psytrans.fortran import parse_expression


def test_an_edit_rewrites_one_statement(tree, work, text):
    work.children[0].rhs.replace_with(ir.integer(-3))
    assert psytrans.write(tree) == text.replace("t = 1 ", "t = -3 ")


def test_a_replacement_keeps_the_keyword_unless_told_not_to(work):
    call = work.walk(ir.Call)[-1]
    call.arguments[1].replace_with(ir.integer(2))
    assert call.argument_names == [None, "count"]
    call.arguments[1].replace_with(ir.integer(2), keep_name_in_context=False)
    assert call.argument_names == [None, None]


def test_an_operation_is_parenthesised_where_it_must_be(work):
    product = work.walk(ir.BinaryOperation)[0]
    product.left.replace_with(parse_expression("t - 1"))
    assert product.debug_string().startswith("(t - 1) * ")


@pytest.mark.parametrize(
    "edit",
    [
        lambda work: work.addchild(work.children[0]),
        lambda work: work.addchild(ir.integer(1)),
        lambda work: work.children.extend([work.children[0].copy()] * 2),
        lambda work: work.children[0].copy().replace_with(ir.Return()),
        lambda work: work.children[0].rhs.replace_with(ir.Return()),
    ],
)
def test_a_malformed_tree_cannot_be_made(tree, work, text, edit):
    with pytest.raises(ir.GenerationError):
        edit(work)
    assert psytrans.write(tree) == text


def test_a_copy_has_its_own_locals_and_shares_outer_names(work):
    copy = work.copy()
    assert (copy == work, copy.parent) == (True, None)
    old, new = ({r.name: r.symbol for r in each.walk(ir.Reference)} for each in (work, copy))
    assert new["scale"] is old["scale"]
    assert new["t"] is copy.symbol_table.lookup("t") is not old["t"]
    assert [symbol.table for symbol in copy.symbol_table.argument_list] == [copy.symbol_table] * 3


def test_a_copy_of_a_file_is_independent(tree, text):
    copy = tree.copy()
    assert psytrans.write(copy) == text
    copy.walk(ir.Loop)[0].detach()
    copy.walk(ir.Routine)[1].name = "renamed"
    assert "call renamed(" in psytrans.write(copy)
    assert psytrans.write(tree) == text


def test_a_renamed_copy_of_a_routine_joins_its_module(tree, work):
    copy = work.copy()
    copy.name = "again"
    work.parent.addchild(copy)
    assert work.symbol_table.lookup("again").routines == [copy]
    assert "end subroutine again" in psytrans.write(tree)


def test_a_key_ignores_only_the_names_of_locals(work):
    copy = work.copy()
    copy.name = "again"
    work.parent.addchild(copy)
    copy.symbol_table.rename_symbol(copy.symbol_table.lookup("t"), "u")
    assert copy.key_but_for_names() == work.key_but_for_names()
    copy.symbol_table.lookup("u").datatype = ir.REAL_DOUBLE_TYPE
    assert copy.key_but_for_names() != work.key_but_for_names()


def test_moved_code_may_not_be_captured(tree, work, other, text):
    scale = next(node for node in work.walk(ir.Reference) if node.name == "scale")
    for stranger in (scale.copy(), work.children[0].lhs.copy()):
        with pytest.raises(ir.GenerationError, match="would not mean the same"):
            other.children[0].rhs.replace_with(stranger)
    assert psytrans.write(tree) == text


def test_an_inner_scope_of_moved_code_may_not_hide_an_outer_name(work):
    copy = work.copy()
    copy.name = "again"
    scale = work.symbol_table.lookup("scale")
    copy.substitute({scale: work.parent.symbol_table.new_symbol("u", datatype=ir.REAL_TYPE)})
    copy.symbol_table.enter(ir.DataSymbol("u"))
    with pytest.raises(ir.GenerationError, match="'u'"):
        work.parent.addchild(copy)


def test_an_intrinsic_may_not_be_captured(work, other):
    other.symbol_table.add(ir.DataSymbol("max", ir.REAL_TYPE))
    with pytest.raises(ir.GenerationError, match=r"(?i)'max'"):
        other.children[0].rhs.replace_with(parse_expression("max(1., 2.)"))


def edit_everything(work):
    table = work.symbol_table
    table.rename_symbol(table.lookup("t"), "u")
    table.new_symbol("extra", datatype=ir.INTEGER_TYPE)
    table.lookup("i").datatype = ir.ScalarType.integer8_type()
    work.children.reverse()
    work.walk(ir.Loop)[1].detach()
    work.name = "labour"
    assert not table.is_free("u")


def test_undo_restores_the_text_and_the_very_nodes(tree, work, text):
    nodes = work.walk(ir.Node)
    with ir.transaction(keep=False):
        edit_everything(work)
    assert psytrans.write(tree) == text
    assert all(a is b for a, b in zip(nodes, work.walk(ir.Node), strict=True))
    assert all(map(work.symbol_table.is_free, ["u", "extra", "labour"]))
    assert len(list(work.symbol_table.nodes_naming("t"))) == 4
    assert len(list(work.symbol_table.nodes_naming("scale"))) == 1


def test_transactions_nest(tree, work, text):
    def fail():
        with ir.transaction():
            with ir.transaction():
                edit_everything(work)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    assert psytrans.write(tree) == text


def test_an_edit_drops_cached_facts_above_it_only(work, other):
    facts = [node.cached("fact", object) for node in (work, other)]
    work.children[0].rhs.replace_with(ir.integer(2))
    assert work.cached("fact", object) is not facts[0]
    assert other.cached("fact", object) is facts[1]


def test_a_program_built_from_nodes_runs(tmp_path):
    table = ir.SymbolTable()
    n = table.new_symbol("n", datatype=ir.INTEGER_TYPE, is_constant=True, initial_value=4)
    i = table.new_symbol("i", datatype=ir.INTEGER_TYPE)
    a = table.new_symbol("a", datatype=ir.ArrayType(ir.INTEGER_TYPE, [(0, n)]))
    clear = ir.Assignment.create(ir.ArrayReference.create(a, [":"]), ir.integer(0))
    square = ir.BinaryOperation.create(ir.Operator.POW, ir.Reference(i), ir.integer(2))
    store = ir.Assignment.create(ir.ArrayReference.create(a, [ir.Reference(i)]), square)
    large = ir.BinaryOperation.create(ir.Operator.GT, ir.Reference(i), ir.integer(1))
    bounds = ir.integer(1), ir.Reference(n), ir.integer(1)
    loop = ir.Loop.create(i, *bounds, [ir.IfBlock.create(large, [store])])
    main = ir.Routine.create("main", table, [clear, loop], is_program=True)
    main.children.extend(psytrans.fortran.parse_statements("print *, a"))
    text = psytrans.write(ir.FileContainer.create("new", ir.SymbolTable(), [main]))
    assert run_fortran(tmp_path, {"new.f90": text}).split() == ["0", "0", "4", "9", "16"]


def test_a_routine_that_moves_to_another_module_leaves_its_old_symbol_behind():
    tree = psytrans.parse("module a\ncontains\nsubroutine s\nend\nend\nmodule b\nend\n")
    a, b = tree.children
    routine = a.children[0].detach()
    b.addchild(routine)
    assert b.symbol_table.lookup("s").routines == [routine]
    assert not a.symbol_table.lookup("s").routines
    assert psytrans.parse(psytrans.write(tree)).children[1].routines == [routine]
