//! A single file whose loops have no proofs yet.
use vstd::prelude::*;

verus! {

pub open spec fn alarms(readings: Seq<u16>, limit: u16) -> nat
    decreases readings.len(),
{
    if readings.len() == 0 {
        0
    } else {
        alarms(readings.drop_last(), limit) + if readings.last() > limit {
            1nat
        } else {
            0nat
        }
    }
}

pub fn count_alarms(readings: &Vec<u16>, limit: u16) -> (count: usize)
    ensures
        count == alarms(readings@, limit),
{
    let mut count = 0;
    let mut i = 0;
    while i < readings.len() {
        if readings[i] > limit {
            count += 1;
        }
        i += 1;
    }
    count
}

pub fn cap(readings: &mut Vec<u16>, limit: u16)
    ensures
        final(readings).len() == old(readings).len(),
        forall|k: int| 0 <= k < final(readings).len() ==> final(readings)[k] <= limit,
{
    for i in 0..readings.len() {
        if readings[i] > limit {
            readings[i] = limit;
        }
    }
}

} // verus!
