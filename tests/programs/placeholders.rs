use vstd::prelude::*;

verus! {

pub uninterp spec fn secret(x: int) -> bool;

#[verifier::opaque]
pub open spec fn small(x: int) -> bool {
    x < 10
}

proof fn as_statement(x: int)
    ensures
        x * x >= 0,
{
    admit(); // squares
}

proof fn as_tail()
    ensures
        small(3),
{
    // by definition
    assume(false)
}

proof fn needless(x: nat)
    ensures
        x + 1 > 0,
{
    vstd::prelude::admit();
    ::vstd::pervasive::assume(false);
}

fn in_wrapper(n: u8) -> (r: u8)
    ensures
        r == n,
{
    let mut i = 0;
    while i < n {
        proof {
            admit();
        }
        i += 1;
    }
    i
}

fn in_for_loop(v: &Vec<u8>) -> (r: usize)
    ensures
        r <= v.len(),
{
    let mut count = 0;
    for i in 0..v.len() {
        assume(false);
        count += 1;
    }
    count
}

proof fn beside_an_assumption(x: int)
    ensures
        x != 7,
{
    assume(x > 7);
    admit();
}

proof fn in_arm(x: Option<int>)
    ensures
        x is None ==> small(4),
{
    match x {
        None => admit(),
        Some(_) => {},
    }
}

proof fn in_assert() {
    assert(small(5)) by {
        admit();
    }
}

proof fn in_assert_forall() {
    assert forall|x: int| x < 5 implies #[trigger] small(x) by {
        admit();
    }
}

proof fn one_branch_of_two(x: int)
    ensures
        if x < 10 { small(x) } else { secret(x + 1) && !secret(x + 2) },
{
    if x < 10 {
        admit();
    } else {
        admit(); // hard
    }
}

proof fn first_twin(x: int)
    ensures
        secret(0),
{
    admit();
    admit();
}

proof fn second_twin(x: int)
    ensures
        secret(0),
{
    admit();
}

fn fails_outright(x: u8, y: u8)
    ensures
        x & y <= x,
{
}

} // verus!
