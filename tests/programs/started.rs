use vstd::prelude::*;

verus! {

fn zeroes(n: usize) -> (cells: Vec<u8>)
    ensures
        cells.len() == n,
        forall|k: int| 0 <= k < n ==> cells[k] == 0,
{
    let mut cells: Vec<u8> = Vec::new();
    let mut i = 0;
    while i < n
        invariant
            cells.len() == i // one cell a round
    {
        assert(i < n);
        cells.push(0);
        i += 1;
    }
    cells
}

fn lowest(prices: &Vec<u32>) -> (best: usize)
    requires
        prices.len() > 0,
    ensures
        best < prices.len(),
        forall|k: int| 0 <= k < prices.len() ==> prices[best as int] <= prices[k],
{
    let _label = "a \"quoted\" word";
    let mut best = 0;
    let mut i = 1;
    while i < prices.len() // the first is already counted
        decreases prices.len() - i,
    {
        if prices[i] < prices[best] {
            best = i;
        }
        i += 1;
    }
    best
}

} // verus!
