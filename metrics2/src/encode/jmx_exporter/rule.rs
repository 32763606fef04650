//! One rule of the exporter.

use std::sync::atomic::AtomicBool;

use super::java_regex::LinePattern;
use super::template::Template;
use crate::encode::families::Kind;

/// The default one gives every attribute its default name.
#[derive(Debug)]
pub(super) struct Rule {
    /// `None` matches everything.
    pub(super) pattern: Option<LinePattern>,
    /// `None` for the default name and labels.
    pub(super) custom: Option<RuleTemplates>,
    /// Stands in for the attribute's value.
    pub(super) value: Option<Template>,
    pub(super) factor: Option<f64>,
    pub(super) kind: Kind,
    pub(super) snake_case: bool,
    /// With `cache: true`, the exporter shows the pattern `<cache>` in place of the value.
    pub(super) hides_value: bool,
    /// Whether the log has been told that this rule repeats a series.
    pub(super) has_warned: AtomicBool,
}

#[derive(Debug)]
pub(super) struct RuleTemplates {
    pub(super) name: Template,
    pub(super) labels: Vec<(Template, Template)>,
    pub(super) help: Option<Template>,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            pattern: None,
            custom: None,
            value: None,
            factor: None,
            kind: Kind::Untyped,
            snake_case: false,
            hides_value: false,
            has_warned: AtomicBool::new(false),
        }
    }
}
