use vstd::prelude::*;

verus! {

enum Route {
    Arrived,
    Leg { miles: nat, rest: Box<Route> },
    Detour(Box<Route>),
}

spec fn legs(route: Route) -> nat
    decreases route,
{
    match route {
        Route::Arrived => 0,
        Route::Leg { rest, .. } => 1 + legs(*rest),
        Route::Detour(rest) => legs(*rest),
    }
}

spec fn stops(route: Route) -> nat
    decreases route,
{
    match route {
        Route::Arrived => 1,
        Route::Leg { rest, .. } => 1 + stops(*rest),
        Route::Detour(rest) => 1 + stops(*rest),
    }
}

proof fn more_stops_than_legs(route: Route)
    ensures
        legs(route) < stops(route),
{
}

trait Priced {
    spec fn price(&self) -> int;

    proof fn price_is_positive(&self)
        ensures
            self.price() > 0,
    ;
}

struct Bundle<A, B> {
    main: A,
    extra: B,
}

impl<A: Priced, B: Priced> Priced for Bundle<A, B> {
    spec fn price(&self) -> int {
        self.main.price() + self.extra.price()
    }

    proof fn price_is_positive(&self) {
    }
}

proof fn relabelling_twice<T>(tags: Seq<T>, f: spec_fn(T) -> T)
    ensures
        tags.map_values(f).map_values(f) == tags.map_values(|tag: T| f(f(tag))),
        tags.map_values(f).to_set().len() <= tags.len(),
{
}

proof fn first_difference(old_row: Seq<u8>, new_row: Seq<u8>) -> (column: int)
    requires
        old_row.len() == new_row.len(),
        old_row != new_row,
    ensures
        0 <= column < old_row.len(),
        old_row[column] != new_row[column],
{
    arbitrary()
}

proof fn greetings_differ()
    ensures
        "hello"@ != "hi"@,
{
}

spec fn lane(slot: u32) -> u32 {
    slot & 7
}

uninterp spec fn is_open(lane: int) -> bool;

proof fn every_slot_has_an_open_lane(slot: u32)
    requires
        forall|lane: int| 0 <= lane < 8 ==> is_open(lane),
    ensures
        is_open(lane(slot) as int),
{
}

spec fn halvings(n: u64) -> nat
    decreases n,
{
    if n == 0 {
        0
    } else {
        1 + halvings(n >> 1)
    }
}

} // verus!
