// Each proof needs names, types or trait methods that its own module does not import.
use vstd::prelude::*;

verus! {

pub mod wire {
    use vstd::prelude::*;

    pub trait Encoded: Sized {
        spec fn bytes(&self) -> Seq<u8>;

        spec fn width(&self) -> nat;

        proof fn lemma_width(&self)
            ensures
                self.bytes().len() == self.width(),
        ;
    }

    impl<A: Encoded, B: Encoded> Encoded for (A, B) {
        open spec fn bytes(&self) -> Seq<u8> {
            self.0.bytes() + self.1.bytes()
        }

        open spec fn width(&self) -> nat {
            self.0.width() + self.1.width()
        }

        proof fn lemma_width(&self) {
        }
    }

    pub uninterp spec fn checksum(bytes: Seq<u8>) -> int;

    pub proof fn checksum_of_header(header: Seq<u8>, body: Seq<u8>)
        ensures
            checksum((header + body).subrange(0, header.len() as int)) == checksum(header),
    {
    }
}

pub mod tickets {
    use vstd::prelude::*;

    pub struct Ticket {
        pub seat: Vec<u8>,
    }

    impl View for Ticket {
        type V = Seq<u8>;

        open spec fn view(&self) -> Seq<u8> {
            self.seat@
        }
    }

    impl Ticket {
        #[verifier::external_body]
        pub fn reprint(&self) -> (copy: Ticket)
            ensures
                copy@ == self@,
        {
            Ticket { seat: self.seat.clone() }
        }
    }

    pub struct Roll {
        pub tickets: Vec<Ticket>,
    }

    pub open spec fn seats(tickets: Seq<Ticket>) -> Seq<Seq<u8>> {
        tickets.map_values(|ticket: Ticket| ticket@)
    }

    pub uninterp spec fn is_paid(ticket: Ticket) -> bool;

    pub uninterp spec fn is_booked(ticket: Ticket) -> bool;

    pub open spec fn all_paid(roll: Roll) -> bool {
        forall|ticket| roll.tickets@.contains(ticket) ==> #[trigger] is_paid(ticket)
    }

    pub open spec fn all_booked(roll: Roll) -> bool {
        forall|k| 0 <= k < roll.tickets.len() ==> is_booked(#[trigger] roll.tickets[k])
    }

    pub axiom fn booking_is_paying(ticket: Ticket)
        requires
            is_booked(ticket),
        ensures
            is_paid(ticket),
    ;

    pub fn admit_all(roll: &Roll)
        requires
            all_paid(*roll),
    {
    }
}

pub mod gate {
    use vstd::prelude::*;

    pub fn open_doors(roll: &crate::tickets::Roll)
        requires
            crate::tickets::all_booked(*roll),
    {
        crate::tickets::admit_all(roll);
    }

    pub fn reprint_all(roll: &crate::tickets::Roll) -> (copy: crate::tickets::Roll)
        ensures
            crate::tickets::seats(copy.tickets@) == crate::tickets::seats(roll.tickets@),
    {
        let mut tickets: Vec<crate::tickets::Ticket> = Vec::new();
        let mut i: usize = 0;
        while i < roll.tickets.len() {
            tickets.push(roll.tickets[i].reprint());
            i += 1;
        }
        crate::tickets::Roll { tickets }
    }
}

} // verus!
