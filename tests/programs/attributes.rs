#![feature(proc_macro_hygiene)]
use vstd::prelude::*;

verus! {

spec fn weight(parcels: Seq<u8>) -> int
    decreases parcels.len(),
{
    if parcels.len() == 0 {
        0
    } else {
        weight(parcels.drop_last()) + parcels.last()
    }
}

} // verus!

#[verus_spec(load =>
    requires
        parcels.len() < 1000,
    ensures
        load == weight(parcels@),
)]
fn weigh(parcels: &Vec<u8>) -> u32 {
    let mut load: u32 = 0;
    let mut i = 0;
    while i < parcels.len() {
        load += parcels[i] as u32;
        i += 1;
    }
    load
}

#[verus_spec(light =>
    ensures
        light == forall|k: int| 0 <= k < parcels.len() ==> parcels[k] < 20,
)]
fn all_light(parcels: &Vec<u8>) -> bool {
    for parcel in parcels.iter() {
        if *parcel >= 20 {
            return false;
        }
    }
    true
}

#[verus_spec(steps =>
    ensures
        steps == floors,
)]
fn climb(floors: u32) -> u32 {
    let mut steps = 0;
    #[verus_spec(invariant steps <= floors)]
    while steps < floors {
        steps += 1;
    }
    steps
}
