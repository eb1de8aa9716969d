//! The reconciler against fake nodes, in virtual time.

mod bonds;
mod commands;
mod fake_node;
mod fleet;
mod network;
mod overtaking;
mod recovery;
mod simulation;
