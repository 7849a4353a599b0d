use vstd::prelude::*;

verus! {

fn all_paid(dues: &Vec<u32>) -> (paid: bool)
    ensures
        paid == forall|k: int| 0 <= k < dues.len() ==> dues[k] == 0,
{
    for due in dues.iter() {
        if *due != 0 {
            return false;
        }
    }
    true
}

fn widen(bytes: &Vec<u8>) -> (words: Vec<u32>)
    ensures
        words.len() == bytes.len(),
        forall|k: int| 0 <= k < bytes.len() ==> words[k] == bytes[k],
{
    let mut words = Vec::new();
    for byte in bytes.iter() {
        words.push(*byte as u32);
    }
    words
}

fn countdown(from: u32) -> (ticks: Vec<u32>)
    ensures
        ticks.len() == from,
        forall|k: int| 0 <= k < from ==> ticks[k] == from - 1 - k,
{
    let mut ticks: Vec<u32> = Vec::new();
    for t in (0..from).rev() {
        ticks.push(t);
    }
    ticks
}

} // verus!
