//! Hadoop's configuration files.

mod error;
mod xml;

pub use error::ConfigError;
pub use xml::Configuration;
