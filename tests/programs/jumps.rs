use vstd::prelude::*;

verus! {

fn first_gap(slots: &Vec<bool>) -> (at: usize)
    ensures
        at <= slots.len(),
        at < slots.len() ==> !slots[at as int],
        forall|k: int| 0 <= k < at ==> slots[k],
{
    let mut at = 0;
    while at < slots.len() {
        if !slots[at] {
            break;
        }
        at += 1;
    }
    at
}

fn has_marker(bytes: &[u8]) -> (seen: bool)
    ensures
        seen <==> exists|k: int| 0 <= k < bytes.len() && bytes[k] == 0x7e,
{
    let mut seen = false;
    let mut i = 0;
    loop {
        if i >= bytes.len() {
            break;
        }
        if bytes[i] == 0x7e {
            seen = true;
            break;
        }
        i += 1;
    }
    seen
}

fn keep_loud(levels: &Vec<u32>) -> (loud: Vec<u32>)
    ensures
        loud.len() <= levels.len(),
        forall|k: int| 0 <= k < loud.len() ==> loud[k] > 80,
{
    let mut loud = Vec::new();
    let mut i = 0;
    while i < levels.len() {
        let level = levels[i];
        i += 1;
        if level <= 80 {
            continue;
        }
        loud.push(level);
    }
    loud
}

fn is_framed(bytes: &Vec<u8>) -> (ok: bool)
    ensures
        ok == forall|k: int| 0 <= k < bytes.len() ==> bytes[k] != 0,
{
    let mut ok = true;
    let mut i = 0;
    while i < bytes.len() && ok {
        if bytes[i] == 0 {
            ok = false;
        } else {
            i += 1;
        }
    }
    ok
}

} // verus!
