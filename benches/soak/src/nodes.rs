//! The nodes under test, written as a user would. Each runs in a process of its own.

pub mod flooded;
pub mod member;
