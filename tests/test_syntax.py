from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLES, PROGRAMS, VERUS, in_verus, source

from verus_agent.verus_adapter.syntax.expressions import parse_expression
from verus_agent.verus_adapter.syntax.precedence import BINARY, Level
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import ParseError, flatten, tokenize
from verus_agent.verus_adapter.syntax.tree import LOOPS, Node, clauses, names


def check_file(path):
    """Every token is kept, every function is parsed, and each tree survives printing."""
    parsed = Source(path, path.read_bytes())
    assert parsed.unparse() == parsed.text, path
    end = 0
    for token in flatten(parsed.tokens):
        gap = parsed.text[end : token.start].removeprefix(b"\xef\xbb\xbf").strip()
        assert not gap or gap.startswith((b"//", b"/*", b"#!/")), (path, gap)
        end = token.end
    functions = [function for function in parsed.functions if not function.scope.in_macro]
    for function in functions:
        claims = [claim for clause in function.signature.specs.kids for claim in clause.kids]
        for tree in filter(None, [function.body, *claims]):
            if function.scope.in_verus:
                assert parse_expression(show(tree)) == tree, (path, function.name)
    return len(functions)


def test_our_own_programs_round_trip():
    assert sum(map(check_file, [*PROGRAMS.glob("*.rs"), *EXAMPLES.glob("*.rs")])) > 20


@pytest.mark.verus
@pytest.mark.parametrize(("name", "at_least"), [("vstd", 1500), ("examples", 500)])
def test_the_sources_that_come_with_verus_round_trip(name, at_least):
    marker = "prelude.rs" if name == "vstd" else "guide"
    folders = [parent / name for parent in VERUS.program.parents[:4] if (parent / name / marker).exists()]
    if not folders:
        pytest.skip(f"this Verus came without its {name} folder")
    assert sum(map(check_file, folders[0].rglob("*.rs"))) > at_least


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a ==> b ==> c", "a ==> (b ==> c)"),
        ("a || b && c <==> d", "(a || (b && c)) <==> d"),
        ("&&& a ==> b &&& forall|i: int| f(i) &&& c", "(a ==> b) && (forall|i: int| f(i)) && c"),
        ("||| a && b ||| c", "(a && b) || c"),
        ("x is Some && !y", "(x is Some) && (!y)"),
        ("-a as int * b", "((-a) as int) * b"),
        ("s =~= t + u", "s =~= (t + u)"),
        ("#[trigger] a[i] * b", "(#[trigger] (a[i])) * b"),
        ("p.0.1@", "((p.0).1)@"),
        ("x->Some_0.f", "(x->Some_0).f"),
        ("a & 1 == 0", "(a & 1) == 0"),
    ],
)
def test_precedence(text, meaning):
    assert parse_expression(text) == parse_expression(meaning)


def test_a_chain_is_not_a_nested_comparison():
    assert parse_expression("0 <= i < n").kind == "chain"
    assert parse_expression("(a < b) == c").kind == "binary"


def test_a_cast_before_less_than_is_parenthesised():
    assert show(parse_expression("a + (b as int) < c")) == "(a + b as int) < c"


def test_bound_variables_are_not_free():
    assert names(parse_expression("forall|k: int| x matches Some(y) ==> f(k, y, z)")) == {"x", "z"}


def test_braces_inside_clauses_are_not_the_body():
    (function,) = source(
        in_verus("""
        fn f(x: Option<u8>) -> (r: u8)
            ensures match x { Some(v) => r == v, None => true }, if r > 0 { true } else { true }
        { loop invariant ({ let y = x; y == x }), { } }
        """)
    ).functions
    assert len(clauses(function.signature.specs, "ensures")) == 2
    assert function.body[0].kind in LOOPS
    assert len(clauses(function.body[0][1], "invariant")) == 1


def test_paths_of_functions():
    text = in_verus("mod a { impl<T> Tr<u8> for b::S<T> where T: Copy { proof fn f() {} } trait Tr { fn g(); } }")
    assert [(f.path, f.mode, f.has_body) for f in source(text).functions] == [
        ("a::S::f", "proof", True),
        ("a::Tr::g", "exec", False),
    ]


def test_positions_count_characters_after_a_byte_order_mark():
    parsed = Source(Path("a.rs"), "\ufeff/* é */ fn f() {}\r\nfn g() {}".encode())
    assert [parsed.position(function.head) for function in parsed.functions] == [(1, 9), (2, 1)]
    assert parsed.offset(1, 9) == parsed.functions[0].head


@pytest.mark.parametrize("text", [b"fn f() {", b"fn f() } {", b'fn f() { "open }', b"fn \xff() {}"])
def test_broken_files_are_refused(text):
    with pytest.raises(ParseError):
        tokenize(text)


OPERATORS = [op for op, level in BINARY.items() if Level.IFF <= level <= Level.PRODUCT]
TREES = st.recursive(
    st.sampled_from([Node("name", "a"), Node("name", "b"), Node("literal", "1")]),
    lambda inner: st.one_of(
        st.builds(lambda op, a, b: Node("binary", op, (a, b)), st.sampled_from(OPERATORS), inner, inner),
        st.builds(lambda op, a: Node("unary", op, (a,)), st.sampled_from("!-*&"), inner),
        st.builds(lambda a: Node("cast", "int", (a,)), inner),
        st.builds(lambda a, b: Node("index", "", (a, b)), inner, inner),
        st.builds(lambda a, b, c: Node("chain", "<= <", (a, b, c)), inner, inner, inner),
    ),
)


@given(TREES)
def test_printing_keeps_the_tree(tree):
    assert parse_expression(show(tree)) == tree


@given(
    st.lists(
        st.sampled_from(
            [
                "fn",
                "f",
                "(",
                ")",
                "{",
                "}",
                ",",
                ";",
                "|",
                "<",
                ">",
                "a",
                "1",
                "if",
                "let",
                "=",
                "::",
                "#",
                "[",
                "]",
                "impl",
                "while",
                "invariant",
                "forall",
                "!",
            ]
        )
    )
)
def test_any_tokens_parse_or_raise_a_parse_error(words):
    try:
        parsed = source(" ".join(words))
        assert parsed.unparse() == parsed.text
        for function in parsed.functions:
            assert function.signature.specs.kind == "specs"
            assert function.body.kind in ("block", "none")
    except ParseError as error:
        assert error.offset >= 0


@pytest.mark.parametrize(
    ("text", "exempt"),
    [
        ("#[verifier::assume_termination] fn f() {}", True),
        ("#[verifier::assume_termination] mod m { fn f() {} }", False),
        ("#[verifier::exec_allows_no_decreases_clause] mod m { fn f() {} }", True),
        ("#[verifier::exec_allows_no_decreases_clause] mod m { proof fn f() {} }", False),
    ],
)
def test_who_needs_no_measure(text, exempt):
    assert source(text).functions[0].may_diverge is exempt
