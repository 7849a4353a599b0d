// The proof needs a lemma about the accumulator of a recursive spec function.
use vstd::prelude::*;

verus! {

spec fn fare(stops: nat, paid: int) -> int
    decreases stops,
{
    if stops == 0 { paid } else { fare((stops - 1) as nat, paid + 3) }
}

proof fn a_surcharge_is_paid_once(stops: nat)
    ensures
        fare(stops, 5) == fare(stops, 2) + 3,
{
}

} // verus!
