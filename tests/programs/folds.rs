// Loops that compute recursive spec functions, and must not overflow on the way.
use vstd::prelude::*;

verus! {

spec fn peak(s: Seq<u32>, n: int) -> int
    decreases n,
{
    if n <= 1 { s[0] as int } else if s[n - 1] > peak(s, n - 1) { s[n - 1] as int } else { peak(s, n - 1) }
}

spec fn drawdown(s: Seq<u32>, n: int) -> int
    decreases n,
{
    if n <= 0 { 0 } else { drawdown(s, n - 1) + (peak(s, n) - s[n - 1]) }
}

// The contract does not name `peak`, and the loop starts past its base case.
fn total_drawdown(prices: &Vec<u32>) -> (total: u32)
    requires
        1 <= prices.len() <= 3000,
        forall|k: int| 0 <= k < prices.len() ==> prices[k] <= 70_000,
    ensures
        total == drawdown(prices@, prices.len() as int),
{
    let mut top = prices[0];
    let mut total = 0;
    let mut day = 1;
    while day < prices.len() {
        if prices[day] > top {
            top = prices[day];
        }
        total += top - prices[day];
        day += 1;
    }
    total
}

spec fn toll_from(s: Seq<u32>, from: int) -> int
    decreases s.len() - from,
{
    if from >= s.len() { 0 } else { s[from] * s[from] + toll_from(s, from + 1) }
}

// The recursion runs the same way as the loop.
fn toll(loads: &Vec<u32>) -> (due: u32)
    requires
        loads.len() <= 400,
        forall|k: int| 0 <= k < loads.len() ==> loads[k] <= 900,
    ensures
        due == toll_from(loads@, 0),
{
    let mut due: u32 = 0;
    for i in 0..loads.len() {
        due += loads[i] * loads[i];
    }
    due
}

spec fn beaten(s: Seq<i64>, by: int, n: int) -> int
    decreases n,
{
    if n <= 0 { 0 } else { beaten(s, by, n - 1) + if s[n - 1] < s[by] { 3int } else { 0int } }
}

spec fn points(s: Seq<i64>, n: int) -> int
    decreases n,
{
    if n <= 0 { 0 } else { points(s, n - 1) + beaten(s, n - 1, s.len() as int) }
}

fn league_points(scores: &Vec<i64>) -> (all: i32)
    requires
        scores.len() <= 600,
    ensures
        all == points(scores@, scores.len() as int),
{
    let mut all: i32 = 0;
    for team in 0..scores.len() {
        for rival in 0..scores.len() {
            if scores[rival] < scores[team] {
                all += 3;
            }
        }
    }
    all
}

spec fn sevens(n: nat, found: nat) -> nat
    decreases n,
{
    if n == 0 { found } else { sevens(n / 8, if n % 8 == 7 { found + 1 } else { found }) }
}

fn octal_sevens(n: u32) -> (found: u32)
    requires
        n <= 1_000_000,
    ensures
        found == sevens(n as nat, 0),
{
    let mut rest = n;
    let mut found: u32 = 0;
    while rest != 0 {
        if rest % 8 == 7 {
            found += 1;
        }
        rest = rest / 8;
    }
    found
}

spec fn cheapest(fees: Seq<u32>, stop: int) -> int
    decreases stop,
{
    if stop <= 1 {
        0
    } else if cheapest(fees, stop - 1) <= cheapest(fees, stop - 2) {
        cheapest(fees, stop - 1) + fees[stop]
    } else {
        cheapest(fees, stop - 2) + fees[stop]
    }
}

fn fare_table(fees: &Vec<u32>) -> (last: u32)
    requires
        2 <= fees.len() <= 5000,
        forall|k: int| 0 <= k < fees.len() ==> fees[k] <= 250,
    ensures
        last == cheapest(fees@, fees.len() - 1),
{
    let mut table: Vec<u32> = vec![0; fees.len()];
    let mut stop: usize = 2;
    while stop < fees.len() {
        let before = if table[stop - 1] <= table[stop - 2] { table[stop - 1] } else { table[stop - 2] };
        table.set(stop, before + fees[stop]);
        stop += 1;
    }
    table[fees.len() - 1]
}

} // verus!
