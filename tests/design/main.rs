//! The two programs that are the API's contract. They stay as they are.

#[rustfmt::skip]
mod framework;
#[rustfmt::skip]
mod queues;
