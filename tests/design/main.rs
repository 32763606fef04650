//! The programs that are the API's contract. They stay as they are.

#![allow(clippy::needless_borrows_for_generic_args, reason = "records may be passed by value or borrowed")]

#[rustfmt::skip]
mod defaults;
#[rustfmt::skip]
mod framework;
#[rustfmt::skip]
mod queues;
#[rustfmt::skip]
mod time;
