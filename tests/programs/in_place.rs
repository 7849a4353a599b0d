use vstd::prelude::*;

verus! {

fn shift_right(cells: &mut Vec<i16>)
    requires
        old(cells).len() > 0,
    ensures
        final(cells).len() == old(cells).len(),
        forall|k: int| 0 < k < old(cells).len() ==> #[trigger] final(cells)[k] == old(cells)[k - 1],
{
    let mut i = cells.len() - 1;
    while i > 0 {
        cells[i] = cells[i - 1];
        i -= 1;
    }
}

fn halved_then_raised(source: &Vec<u8>) -> (out: Vec<u8>)
    ensures
        out.len() == source.len(),
        forall|k: int| #![auto] 0 <= k < out.len() ==> out[k] == source[k] / 2 + 1,
{
    let mut out: Vec<u8> = Vec::new();
    for i in 0..source.len() {
        out.push(source[i] / 2);
    }
    for i in 0..source.len() {
        out[i] = out[i] + 1;
    }
    out
}

fn mute_alternate(samples: &mut [i32; 64])
    ensures
        forall|k: int| 0 <= k < 64 && k % 2 == 0 ==> final(samples)[k] == 0,
{
    let mut i = 0;
    while i < 64 {
        samples[i] = 0;
        i += 2;
    }
}

fn enqueue(queue: &mut Vec<u64>, jobs: &[u64])
    ensures
        final(queue)@ == old(queue)@ + jobs@,
{
    let mut i = 0;
    while i < jobs.len() {
        queue.push(jobs[i]);
        i += 1
    }
}

fn latest_error(codes: &Vec<i8>) -> (found: Option<usize>)
    ensures
        found is None ==> forall|k: int| 0 <= k < codes.len() ==> codes[k] >= 0,
        found matches Some(at) ==> at < codes.len() && codes[at as int] < 0,
{
    let mut i = codes.len();
    while i > 0 {
        i -= 1;
        if codes[i] < 0 {
            return Some(i);
        }
    }
    None
}

} // verus!
