/// Why a source, sink or metric was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another source has this name.
    #[error("a source named `{0}` is already registered")]
    DuplicateSource(String),
    /// One record or registry has two metrics, or two tags, of this name.
    #[error("the name `{0}` is used twice in one record")]
    DuplicateMetric(String),
    /// A metric's name is empty or holds whitespace.
    #[error("{0:?} cannot name a metric: it is empty or holds whitespace")]
    InvalidName(String),
}
