//! What the programs `lifecycle_manager` and `lifecycle` share.

#[cfg(doctest)]
mod docs;
