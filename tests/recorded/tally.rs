// Zählen: the offsets below this line are bytes, not characters.
use vstd::prelude::*;

verus! {

struct Pair<T> {
    items: Vec<T>,
    bounds: (u8, [i32; 4]),
}

fn tally(n: u32, pair: &mut Pair<bool>) -> (total: u64)
    requires
        n < 1000,
    ensures
        total == 2 * n,
{
    let mut total = 0;
    let mut i = 0;
    while i < n {
        total += 2;
        i += 1;
    }
    total
}

} // verus!
