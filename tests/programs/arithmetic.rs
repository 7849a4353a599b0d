use vstd::prelude::*;

verus! {

spec fn common(a: nat, b: nat) -> nat
    decreases b,
{
    if b == 0 {
        a
    } else {
        common(b, a % b)
    }
}

fn common_period(first: u64, second: u64) -> (period: u64)
    ensures
        period == common(first as nat, second as nat),
{
    let mut a = first;
    let mut b = second;
    while b != 0 {
        let rest = a % b;
        a = b;
        b = rest;
    }
    a
}

fn drain(mut fuel: u32) -> (burnt: u64)
    ensures
        burnt == 3 * fuel,
{
    let mut burnt: u64 = 0;
    while fuel > 0 {
        fuel -= 1;
        burnt += 3;
    }
    burnt
}

fn wages(days: u32, rate: u32) -> (pay: u64)
    requires
        days * rate <= 1_000_000,
    ensures
        pay == rate * days,
{
    let mut pay: u64 = 0;
    let mut day = 0;
    while day < days {
        pay += rate as u64;
        day += 1;
    }
    pay
}

fn clock(mut seconds: u32) -> (face: (u32, u32))
    ensures
        face.1 < 60,
        60 * face.0 + face.1 == seconds,
{
    let mut minutes: u32 = 0;
    while seconds >= 60 {
        seconds -= 60;
        minutes += 1;
    }
    (minutes, seconds)
}

fn laps(mut major: u8, mut minor: u8)
{
    while major > 0 || minor > 0 {
        if minor > 0 {
            minor -= 1;
        } else {
            major -= 1;
            minor = 9;
        }
    }
}

} // verus!
