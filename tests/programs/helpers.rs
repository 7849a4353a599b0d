// Each function needs a lemma about a recursive spec function, which the file lacks.
use vstd::prelude::*;

verus! {

spec fn load(parcels: Seq<u32>) -> int
    decreases parcels.len(),
{
    if parcels.len() == 0 { 0 } else { load(parcels.drop_last()) + parcels.last() }
}

spec fn seats(rows: nat) -> nat
    decreases rows,
{
    if rows == 0 { 0 } else { seats((rows - 1) as nat) + 2 * rows + 10 }
}

spec fn dry_days(rain: Seq<u8>, days: int) -> int
    decreases days,
{
    if days <= 0 { 0 } else { dry_days(rain, days - 1) + if rain[days - 1] == 0 { 1int } else { 0 } }
}

proof fn order_of_loading_is_free(a: Seq<u32>, b: Seq<u32>, c: Seq<u32>)
    ensures
        load((a + b) + c) == load((c + a) + b),
{
}

fn count_seats(rows: u16) -> (total: u64)
    requires
        seats(rows as nat) <= 5000,
    ensures
        total == seats(rows as nat),
{
    let mut total: u64 = 0;
    let mut row: u16 = 0;
    while row < rows {
        row += 1;
        let more = 2 * row as u64 + 10;
        assert(total + more <= 5000);
        total += more;
    }
    total
}

fn correct(rain: &mut Vec<u8>, day: usize, amount: u8)
    requires
        day < old(rain).len(),
    ensures
        dry_days(final(rain)@, day as int) == dry_days(old(rain)@, day as int),
{
    rain.set(day, amount);
}

} // verus!
