//! A small ledger with contracts, and no loop proofs yet.
pub mod account;
pub mod search;
pub mod totals;
