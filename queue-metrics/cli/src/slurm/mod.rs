//! Turns what Slurm's commands print into events.
//!
//! A `table` has rows, and a row about a job is a `record`. A job's records give its `steps`, which are its events.
//! `dumps` does that once for saved output, and `follower` again at each poll, for the steps that are new.

mod accounts;
mod commands;
mod dumps;
mod follower;
mod nodes;
mod record;
mod steps;
mod table;
mod values;

pub(crate) use self::commands::Commands;
pub(crate) use self::dumps::{Dumps, History, Refused};
pub(crate) use self::follower::{Follower, Memory};
