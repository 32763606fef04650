use std::sync::Arc;

use parking_lot::Mutex;

use crate::record::TagValue;

/// A tag that can change while its source is registered. It starts unset.
///
/// ```
/// use metrics2::{Metrics, MutableTag};
///
/// #[derive(Default, Metrics)]
/// struct NameNode {
///     #[metric(tag, name = "HAState")]
///     state: MutableTag,
/// }
///
/// let node = NameNode::default();
/// node.state.set("active");
/// metrics2::testing::assert_tag("HAState", "active", metrics2::testing::get_metrics(&node));
/// ```
#[derive(Debug, Default)]
pub struct MutableTag(Mutex<Option<Arc<str>>>);

impl MutableTag {
    /// An unset tag.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Replaces the text.
    pub fn set(&self, value: impl TagValue) {
        let value = value.tag_value();
        *self.0.lock() = value;
    }

    /// The current text.
    pub fn value(&self) -> Option<Arc<str>> {
        self.0.lock().clone()
    }
}

#[diagnostic::do_not_recommend]
impl TagValue for MutableTag {
    fn tag_value(&self) -> Option<Arc<str>> {
        self.value()
    }
}
