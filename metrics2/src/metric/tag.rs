use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

/// Text, a number or a `bool` that can be a tag. `None` is an unset tag, Java's `null`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a tag", label = "does not implement `TagValue`")]
pub trait TagValue {
    /// The current text.
    fn tag_value(&self) -> Option<Arc<str>>;
}

macro_rules! tag_values {
    ($(impl$(<$inner:ident $(: ?$sized:ident)?>)? for $text:ty, |$this:ident| $value:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$inner: TagValue $(+ ?$sized)?>)? TagValue for $text {
            fn tag_value(&$this) -> Option<Arc<str>> {
                $value
            }
        }
    )*};
}

tag_values! {
    impl for str, |self| Some(self.into());
    impl for String, |self| self.as_str().tag_value();
    impl for Box<str>, |self| (**self).tag_value();
    impl for Cow<'_, str>, |self| (**self).tag_value();
    impl for Arc<str>, |self| Some(Arc::clone(self));
    impl for MutableTag, |self| self.value();
    impl<T: ?Sized> for &T, |self| (**self).tag_value();
    impl<T> for Option<T>, |self| self.as_ref()?.tag_value();
}

macro_rules! displayed_tag_values {
    ($($number:ty),*) => {
        tag_values! { $(impl for $number, |self| Some(self.to_string().into());)* }
    };
}

displayed_tag_values!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);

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
