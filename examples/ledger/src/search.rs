use vstd::prelude::*;

verus! {

pub open spec fn ascending(ids: Seq<u32>) -> bool {
    forall|a: int, b: int| 0 <= a < b < ids.len() ==> ids[a] < ids[b]
}

pub fn position(ids: &[u32], id: u32) -> (found: Option<usize>)
    requires
        ascending(ids@),
    ensures
        match found {
            Some(at) => at < ids.len() && ids[at as int] == id,
            None => !ids@.contains(id),
        },
{
    let mut low = 0;
    let mut high = ids.len();
    while low < high {
        let middle = low + (high - low) / 2;
        if ids[middle] == id {
            return Some(middle);
        } else if ids[middle] < id {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    None
}

} // verus!
