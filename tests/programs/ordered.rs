// Sorting, bisection and sets.
use std::collections::HashSet;
use vstd::prelude::*;

verus! {

spec fn ascending(s: Seq<u32>) -> bool {
    forall|a: int, b: int| 0 <= a < b < s.len() ==> s[a] <= s[b]
}

fn sink_each(v: &mut Vec<u32>)
    ensures
        ascending(final(v)@),
{
    let mut i: usize = 0;
    while i < v.len() {
        let mut j = i;
        while j > 0 && v[j - 1] > v[j] {
            let (upper, lower) = (v[j - 1], v[j]);
            v.set(j - 1, lower);
            v.set(j, upper);
            j -= 1;
        }
        i += 1;
    }
}

fn interleave(a: &Vec<u32>, b: &Vec<u32>) -> (out: Vec<u32>)
    requires
        ascending(a@),
        ascending(b@),
    ensures
        ascending(out@),
{
    let mut out: Vec<u32> = Vec::new();
    let mut i = 0;
    let mut j = 0;
    while i < a.len() || j < b.len() {
        if j == b.len() || (i < a.len() && a[i] <= b[j]) {
            out.push(a[i]);
            i += 1;
        } else {
            out.push(b[j]);
            j += 1;
        }
    }
    out
}

fn side_of_square(area: u64) -> (side: u64)
    requires
        area <= 1_000_000_000,
    ensures
        side * side <= area < (side + 1) * (side + 1),
{
    let mut lo: u64 = 0;
    let mut hi: u64 = 40_000;
    while lo + 1 < hi {
        let mid = (lo + hi) / 2;
        if mid * mid <= area {
            lo = mid;
        } else {
            hi = mid;
        }
    }
    lo
}

// The precondition's `i` is not the loop's.
fn has_twins(ids: &Vec<u64>) -> (found: bool)
    requires
        forall|i: int| 0 <= i < ids.len() ==> ids[i] > 0,
    ensures
        found == exists|a: int, b: int| 0 <= a < b < ids.len() && ids[a] == ids[b],
{
    let mut seen: HashSet<u64> = HashSet::new();
    let mut i = 0;
    while i < ids.len() {
        let _slot = ids[i] - 1;
        if seen.contains(&ids[i]) {
            return true;
        }
        seen.insert(ids[i]);
        i += 1;
    }
    false
}

} // verus!
