"""Model-written crates of any size, for timing. No function has its proof."""

import itertools
from pathlib import Path

_KINDS = (
    """pub fn scaled_N(v: &Vec<u32>) -> (out: Vec<u64>)
    ensures
        out.len() == v.len(),
        forall|k: int| 0 <= k < v.len() ==> out[k] == v[k] + N,
{
    let mut out: Vec<u64> = Vec::new();
    let mut i: usize = 0;
    while i < v.len() {
        out.push(v[i] as u64 + N);
        i += 1;
    }
    out
}""",
    """pub fn first_over_N(v: &Vec<u64>) -> (at: usize)
    ensures
        at <= v.len(),
        at < v.len() ==> v[at as int] > N,
        forall|k: int| 0 <= k < at ==> v[k] <= N,
{
    let mut i: usize = 0;
    while i < v.len() {
        if v[i] > N {
            return i;
        }
        i += 1;
    }
    i
}""",
    """pub open spec fn hits_N(s: Seq<u64>, n: int) -> int
    decreases n,
{
    if n <= 0 { 0 } else { hits_N(s, n - 1) + if s[n - 1] == N { 1int } else { 0int } }
}

pub fn count_N(v: &Vec<u64>) -> (found: usize)
    ensures
        found == hits_N(v@, v.len() as int),
{
    let mut found: usize = 0;
    for i in 0..v.len() {
        if v[i] == N {
            found += 1;
        }
    }
    found
}""",
    """pub fn cap_N(v: &mut Vec<u64>)
    ensures
        final(v).len() == old(v).len(),
        forall|k: int| 0 <= k < final(v).len() ==> final(v)[k] <= N,
{
    let mut i: usize = 0;
    while i < v.len() {
        if v[i] > N {
            v.set(i, N);
        }
        i += 1;
    }
}""",
    """pub open spec fn stack_N(n: nat) -> nat
    decreases n,
{
    if n == 0 { 0 } else { stack_N((n - 1) as nat) + N }
}

pub proof fn lemma_stack_N(n: nat)
    ensures
        stack_N(n) == N * n,
{
}""",
)


def write_crate(source: Path, functions: int, modules: int) -> Path:
    """Gives its root file."""
    source.mkdir(parents=True)
    bodies = [kind.replace("N", str(number)) for number, kind in zip(range(2, functions + 2), itertools.cycle(_KINDS))]
    for number, own in enumerate(itertools.batched(bodies, functions // modules, strict=True)):
        text = "\n\n".join(["use vstd::prelude::*;", "verus! {", *own, "} // verus!\n"])
        (source / f"part{number}.rs").write_text(text)
    (source / "lib.rs").write_text(
        "".join(["use vstd::prelude::*;\n", *(f"pub mod part{n};\n" for n in range(modules))])
    )
    return source / "lib.rs"
