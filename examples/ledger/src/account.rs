use vstd::prelude::*;

verus! {

pub struct Ledger {
    pub balances: Vec<u64>,
    pub ceiling: u64,
}

impl Ledger {
    pub open spec fn wf(&self) -> bool {
        forall|k: int| 0 <= k < self.balances.len() ==> self.balances[k] <= self.ceiling
    }

    pub fn open(accounts: usize, ceiling: u64) -> (ledger: Ledger)
        ensures
            ledger.wf(),
            ledger.balances.len() == accounts,
    {
        let mut balances: Vec<u64> = Vec::new();
        while balances.len() < accounts {
            balances.push(0);
        }
        Ledger { balances, ceiling }
    }

    /// Takes the fee from every account that can pay it.
    pub fn charge(&mut self, fee: u64)
        requires
            old(self).wf(),
        ensures
            final(self).wf(),
            final(self).balances.len() == old(self).balances.len(),
            forall|k: int|
                0 <= k < old(self).balances.len() && old(self).balances[k] >= fee
                    ==> final(self).balances[k] == old(self).balances[k] - fee,
    {
        let mut i = 0;
        while i < self.balances.len() {
            let balance = self.balances[i];
            if balance >= fee {
                self.balances.set(i, balance - fee);
            }
            i += 1;
        }
    }
}

} // verus!
