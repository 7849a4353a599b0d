use vstd::prelude::*;
use vstd::simple_pptr::*;

verus! {

proof fn is_somewhere(tracked cell: &PointsTo<u64>)
    ensures
        cell.addr() > 0,
{
}

fn address(pointer: PPtr<u8>, Tracked(cell): Tracked<&PointsTo<u8>>) -> (at: usize)
    requires
        cell.pptr() == pointer,
    ensures
        at != 0,
{
    pointer.addr()
}

struct Percent {
    value: u8,
}

impl Percent {
    #[verifier::type_invariant]
    spec fn is_in_range(self) -> bool {
        self.value <= 100
    }

    fn rest(&self) -> u8 {
        100 - self.value
    }
}

tracked struct Ticket {
    ghost number: int,
}

#[verifier::external_body]
proof fn tickets_differ(tracked first: &mut Ticket, tracked second: &Ticket)
    ensures
        *old(first) == *final(first),
        final(first).number != second.number,
{
}

proof fn queue_has_an_order(tracked mine: &mut Ticket, tracked yours: &Ticket)
    ensures
        final(mine).number < yours.number || yours.number < final(mine).number,
{
}

} // verus!
