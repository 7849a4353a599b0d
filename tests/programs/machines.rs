#![allow(non_snake_case)]

use verus_state_machines_macros::{state_machine, tokenized_state_machine};
use vstd::prelude::*;

verus! {

pub open spec fn sum(s: Seq<nat>) -> nat
    decreases s.len(),
{
    if s.len() == 0 { 0 } else { s[0] + sum(s.drop_first()) }
}

proof fn lemma_sum_push(s: Seq<nat>, x: nat)
    ensures
        sum(s.push(x)) == sum(s) + x,
    decreases s.len(),
{
    reveal_with_fuel(sum, 2);
    if s.len() > 0 {
        assert(s.push(x).drop_first() =~= s.drop_first().push(x));
        lemma_sum_push(s.drop_first(), x);
    }
}

pub uninterp spec fn signed(id: int) -> bool;

} // verus!

state_machine! { Ledger {
    fields {
        pub entries: Seq<nat>,
        pub total: nat,
        pub limit: nat,
    }

    #[invariant]
    pub fn adds_up(&self) -> bool {
        self.total == sum(self.entries)
    }

    #[invariant]
    pub fn is_capped(&self) -> bool {
        Self::within(self.total, self.limit)
    }

    #[verifier::opaque]
    pub open spec fn within(total: nat, limit: nat) -> bool {
        total <= limit
    }

    init! { open(limit: nat) {
        init entries = Seq::empty();
        init total = 0;
        init limit = limit;
    } }

    transition! { record(amount: nat) {
        let next = pre.total + amount;
        require Self::within(next, pre.limit);
        update entries = pre.entries.push(amount);
        update total = next;
    } }

    #[inductive(open)]
    fn open_inductive(post: Self, limit: nat) { }

    #[inductive(record)]
    fn record_inductive(pre: Self, post: Self, amount: nat) {
    }
} }

tokenized_state_machine! { Log {
    fields {
        #[sharding(variable)]
        pub ids: Seq<int>,
        #[sharding(variable)]
        pub last: int,
        #[sharding(constant)]
        pub side: nat,
        #[sharding(variable)]
        pub area: nat,
        #[sharding(variable)]
        pub rows: nat,
    }

    #[invariant]
    pub fn holds_last(&self) -> bool {
        exists|i: int| 0 <= i < self.ids.len() && #[trigger] self.ids[i] == self.last
    }

    #[invariant]
    pub fn is_tiled(&self) -> bool {
        self.area == self.rows * self.side
    }

    transition! { append(id: int) {
        require signed(id);
        update ids = pre.ids.push(id);
        update last = id;
    } }

    transition! { grow() {
        update rows = pre.rows + 1;
        update area = pre.area + pre.side;
    } }

    #[inductive(append)]
    fn append_inductive(pre: Self, post: Self, id: int) { }

    #[inductive(grow)]
    fn grow_inductive(pre: Self, post: Self) { }
} }
