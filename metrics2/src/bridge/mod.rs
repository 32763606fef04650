//! Joins a system to other metrics libraries.

#[cfg(feature = "prometheus-client-0_26")]
mod client_registry;
#[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25"))]
pub mod facade;
mod foreign;
