//! Hadoop's configuration files.

mod error;

pub use error::ConfigError;
