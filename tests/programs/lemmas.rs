use vstd::prelude::*;

verus! {

spec fn steps(n: nat) -> nat
    decreases n,
{
    if n == 0 {
        0
    } else {
        steps((n - 1) as nat) + 3
    }
}

proof fn steps_in_closed_form(n: nat)
    ensures
        steps(n) == 3 * n,
{
}

spec fn load(crates: Seq<nat>) -> nat
    decreases crates.len(),
{
    if crates.len() == 0 {
        0
    } else {
        load(crates.drop_last()) + crates.last()
    }
}

proof fn full_crates_weigh_at_least_one_each(crates: Seq<nat>)
    requires
        forall|k: int| 0 <= k < crates.len() ==> crates[k] > 0,
    ensures
        load(crates) >= crates.len(),
{
}

uninterp spec fn outranks(a: int, b: int) -> bool;

axiom fn rank_is_transitive(a: int, b: int, c: int)
    requires
        outranks(a, b),
        outranks(b, c),
    ensures
        outranks(a, c),
;

proof fn chain_of_command(general: int, major: int, captain: int, private: int)
    requires
        outranks(general, major),
        outranks(major, captain),
        outranks(captain, private),
    ensures
        outranks(general, private),
{
}

proof fn guests_stay_listed(list: Seq<u8>, guest: u8, late: Seq<u8>)
    requires
        list.contains(guest),
    ensures
        (list + late).contains(guest),
{
}

proof fn some_seat_is_next(seat: int)
    ensures
        exists|next: int| #[trigger] follows(seat, next),
{
}

spec fn follows(seat: int, next: int) -> bool {
    next == seat + 1
}

fn area(width: u32, height: u32) -> (cells: u32)
    requires
        width <= 1000,
        height <= 1000,
{
    width * height
}

fn descend(floor: u32, ground: u32) -> (stop: u32)
    requires
        ground <= floor,
    ensures
        stop == ground,
{
    if floor == ground {
        floor
    } else {
        descend(floor - 1, ground)
    }
}

} // verus!
