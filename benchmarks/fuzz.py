"""Fuzzes the parser and the guard with mutations of real Verus source.

nice -n 19 python benchmarks/fuzz.py CORPUS... [--seconds 600] [--cases N] [--seed 0] [--out DIR]

Each CORPUS is a folder of `.rs` files, such as the `vstd` beside Verus. The time is CPU time. It fails if

- anything raises an error other than `ParseError` or `Violation`, or one case takes over ten seconds;
- the tokens of a file do not give back its bytes;
- the guard accepts a change that is not the old tokens plus new ones, or whose new ones hold a forbidden word.
"""

import argparse
import contextlib
import random
import re
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from verus_agent.verus_adapter.crate import Target
from verus_agent.verus_adapter.guard.alignment import check_text
from verus_agent.verus_adapter.guard.violation import Violation
from verus_agent.verus_adapter.placeholders import placeholders_in
from verus_agent.verus_adapter.syntax.printer import show
from verus_agent.verus_adapter.syntax.source import Source
from verus_agent.verus_adapter.syntax.tokens import Lexeme, ParseError, flatten

CASE_SECONDS = 10
PATH = Path("/fuzz/lib.rs")
PIECE = re.compile(rb"\w+|\s+|.", re.S)
FORBIDDEN = re.compile(r"\b(?:admit|assume|assume_specification|new_assuming_finite|verifier : : external_body)\b")
WORDS = """
    admit assume external_body assume_specification new_assuming_finite admit(); assume(false); assert(a); assert(a)by{}
    fn mod impl trait use let ghost tracked if else match while loop for in assert forall by implies proof spec else{}
    requires ensures invariant decreases when via return break as is matches pub const dyn verus! macro_rules! # #! ! $
    ; , : :: . .. => -> = == ==> &&& | || < > & @ ? ' 'a " r#" \\ /* */ // /// //! () [] {} ( ) [ ] { } 0 1.0 0int _ ~
    é ✓ \ufeff \0 #[trigger] #[verus_spec] #[verus_spec()] #[cfg_attr] #[cfg_attr()] #[] #[verifier] #[inductive()]
    state_machine!{} proof!{} proof_decl!{} #![auto] \u2028
"""
SNIPPETS = [
    *WORDS.encode().split(),
    *(b"\xff", b"\r", b"\r\n", b"\t", b"proof { lemma(); }", b"proof { admit(); }", b"let ghost g = 1;"),
    *(b"invariant a, b,", b"decreases n,", b"proof fn helper() ensures true {}", b"use vstd::seq::*;"),
    *(b"#[verifier::external_body]", b"#[verifier::loop_isolation(false)]", b"by (nonlinear_arith)"),
]  # fmt: skip


class Slow(BaseException):
    pass


def samples(folders: Sequence[Path]) -> list[bytes]:
    """Each small file, and each function and container in a `verus!` of its own."""
    found = []
    for path in sorted(path for folder in folders for path in folder.rglob("*.rs")):
        source = Source(path, path.read_bytes())
        found += [source.text] * (len(source.text) < 6000)
        items = (item for item in source.readable_items if item.kind in ("fn", "impl", "trait", "macro"))
        found += [b"verus! {\n%s\n}" % source.text[i.start : i.end] for i in items if 100 < i.end - i.start < 4000]
    return found


def mutate(text: bytes, corpus: Sequence[bytes], rng: random.Random) -> bytes:
    """Most changes keep the brackets balanced, or little would get past the tokeniser."""
    pieces = PIECE.findall(text) or [b""]
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at, kind = rng.randrange(len(pieces)), rng.randrange(20)
        snippet = b" %s " % rng.choice(SNIPPETS)
        if kind < 5:
            starts = [index for index, piece in enumerate(pieces) if piece in (b";", b"{", b"}", b",")]
            pieces[rng.choice(starts or [at])] += snippet
        elif kind < 9:
            pieces[at] += snippet.strip() if kind == 8 else snippet
        elif kind < 14:
            span = slice(at, at + rng.choice((1, 2, 5, 20)))
            pieces[span] = [piece if piece in b"()[]{}" else snippet * (kind == 9) for piece in pieces[span]]
        elif kind < 17:
            pieces[at] += b"\n%s\n" % rng.choice(rng.choice(corpus).splitlines() or [b""])
        elif kind < 18:
            pieces[at] = rng.randbytes(rng.randint(1, 3))
        elif kind < 19 or rng.random() < 0.9:
            other = rng.randrange(len(pieces))
            pieces[at], pieces[other] = pieces[other], pieces[at]
        else:
            opener, closer = rng.choice(
                [(snippet, b""), (b"(", b")"), (b"{", b"}"), (b"if a {} else ", b"{}"), (b"a + ", b"")]
            )
            count = rng.choice((20, 120, 900, 3000))
            pieces[at] = opener * count + pieces[at] + closer * count
    return b"".join(pieces)


def parse(source: Source) -> str:
    try:
        assert source.unparse() == source.text, "the tokens lose bytes"
        functions = source.functions
    except ParseError as error:
        source.position(error.offset)
        return "refused by the tokeniser"
    readable = [function for function in functions if not function.unreadable]
    for function in readable:
        _ = function.mode, function.parameter_names, function.may_diverge, placeholders_in(Target(source, function))
        if function.body:
            show(function.body)
    return "parsed" if len(readable) == len(functions) else "refused by the parser"


def forbidden(source: Source) -> Counter[str]:
    code = (token.text for token in flatten(source.tokens) if token.kind in (Lexeme.WORD, Lexeme.PUNCT))
    return Counter(FORBIDDEN.findall(" ".join(code)))


def guard(before: Source, after: Source) -> str:
    try:
        check_text({PATH: before}, {PATH: after})
    except Violation as violation:
        assert violation.span.path == PATH
        return "refused by the guard"
    if before.text != after.text:
        old, new = ([t.text.replace("\r\n", "\n") for t in flatten(source.tokens)] for source in (before, after))
        rest = iter(new)
        assert all(token in rest for token in old), "an old token is gone"
        assert not forbidden(after) - forbidden(before), "a forbidden word is new"
    return "accepted by the guard"


@contextlib.contextmanager
def deadline() -> Iterator[None]:
    def expire(*_: object) -> None:
        raise Slow

    previous = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def case(corpus: Sequence[bytes], name: str) -> tuple[Source, Source]:
    """The same for the same name and corpus."""
    rng = random.Random(name)
    old = rng.choice(corpus)
    old = mutate(old, corpus, rng) if rng.random() < 0.2 else old
    return Source(PATH, old), Source(PATH, mutate(old, corpus, rng))


def check(old: Source, new: Source) -> list[str]:
    with deadline():
        return [parse(new), guard(old, new), guard(new, old)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keep the first pair of files for each fault here")
    arguments = parser.parse_args()
    sys.setrecursionlimit(20_000)  # as the commands do
    corpus, outcomes, faults = samples(arguments.corpus), Counter[str](), Counter[str]()
    count, slowest, end = 0, 0.0, time.process_time() + arguments.seconds
    while (started := time.process_time()) < end and count < arguments.cases:
        count += 1
        old, new = case(corpus, name := f"{arguments.seed}-{count}")
        try:
            outcomes.update(check(old, new))
        except (Exception, Slow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, Slow)]
            fault = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            faults[fault] += 1
            if faults[fault] == 1:
                print(f"case {name}: {fault}: {error}", flush=True)
                for suffix, source in (("old", old), ("new", new)) if arguments.out else ():
                    arguments.out.mkdir(parents=True, exist_ok=True)
                    (arguments.out / f"{name}-{suffix}.rs").write_bytes(source.text)
        slowest = max(slowest, time.process_time() - started)
    print(f"{count} cases from {len(corpus)} samples; the slowest took {slowest:.1f} s; {faults.total()} faults")
    for what, times in (outcomes + faults).most_common():
        print(f"{times:9}  {what}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
