use vstd::prelude::*;

verus! {

pub open spec fn worth(amounts: Seq<u32>) -> int
    decreases amounts.len(),
{
    if amounts.len() == 0 {
        0
    } else {
        worth(amounts.drop_last()) + amounts.last()
    }
}

pub fn total(amounts: &Vec<u32>) -> (sum: u64)
    requires
        amounts.len() <= 1_000_000,
    ensures
        sum == worth(amounts@),
{
    let mut sum: u64 = 0;
    for i in 0..amounts.len() {
        sum += amounts[i] as u64;
    }
    sum
}

} // verus!
