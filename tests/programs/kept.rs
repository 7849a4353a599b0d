// Invariants that are true, but that Z3 cannot carry round the loop without a proof.
use vstd::prelude::*;

verus! {

spec fn mass(s: Seq<u8>) -> int
    decreases s.len(),
{
    if s.len() == 0 { 0 } else { s[0] + mass(s.drop_first()) }
}

fn ones(n: usize) -> (cells: Vec<u8>)
    ensures
        mass(cells@) == n,
{
    let mut cells: Vec<u8> = Vec::new();
    let mut i: usize = 0;
    while i < n {
        cells.push(1);
        i += 1;
    }
    cells
}

fn merge_flags(v: &Vec<u32>) -> (flags: u32)
    requires
        forall|k: int| 0 <= k < v.len() ==> v[k] < 16,
    ensures
        flags < 16,
{
    let mut flags: u32 = 0;
    let mut i: usize = 0;
    while i < v.len() {
        let next = v[i];
        flags = flags | next;
        i += 1;
    }
    flags
}

fn spread(n: u32, mask: u32) -> (seen: u32)
    ensures
        seen & !mask == 0,
{
    let mut seen: u32 = 0;
    let mut i: u32 = 0;
    while i < n
        invariant
            seen & !mask == 0,
        decreases n - i,
    {
        seen = seen | (i & mask);
        i += 1;
    }
    seen
}

pub struct Tally;

impl Tally {
    pub open spec fn zeros(s: Seq<u8>, n: int) -> int
        decreases n,
    {
        if n <= 0 { 0 } else { Self::zeros(s, n - 1) + if s[n - 1] == 0 { 1int } else { 0 } }
    }

    fn blanks(n: usize) -> (cells: Vec<u8>)
        ensures
            cells.len() == n,
            Self::zeros(cells@, n as int) == n,
    {
        let mut cells: Vec<u8> = Vec::new();
        let mut i: usize = 0;
        while i < n {
            cells.push(0);
            i += 1;
        }
        cells
    }
}

} // verus!
