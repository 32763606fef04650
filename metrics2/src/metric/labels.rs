use std::borrow::Cow;
use std::sync::Arc;

/// The named labels that pick one series of a [`Family`](crate::Family). Derive it on a struct: each field's name
/// is a label's name, and its type is a [`LabelValue`](trait@LabelValue).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of labels",
    note = "labels are named, so put them in a struct with `#[derive(Labels)]`"
)]
pub trait Labels {
    /// This type with every lifetime `'static`, which is how a family's type names it.
    type Static: Labels + 'static;

    /// The names of the labels.
    const NAMES: &'static [&'static str];

    /// Calls `visit` with each label's text, in the order of `NAMES`.
    fn visit(&self, visit: &mut impl FnMut(&str));
}

/// The value of one label: text, an integer or a `bool`. Derive it for an enum of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a label",
    label = "does not implement `LabelValue`"
)]
pub trait LabelValue {
    /// Calls `visit` once, with the value's text.
    fn with_text(&self, visit: impl FnOnce(&str));
}

macro_rules! label_values {
    (|$this:ident| $text:expr, for $($label:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl LabelValue for $label {
            #[inline]
            fn with_text(&self, visit: impl FnOnce(&str)) {
                let $this = self;
                visit($text);
            }
        }
    )*};
}

label_values!(|text| text, for str, String, Box<str>, Arc<str>, Cow<'_, str>);
label_values!(|number| itoa::Buffer::new().format(*number), for u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
label_values!(|flag| if *flag { "true" } else { "false" }, for bool);

#[diagnostic::do_not_recommend]
impl<T: LabelValue + ?Sized> LabelValue for &T {
    #[inline]
    fn with_text(&self, visit: impl FnOnce(&str)) {
        (**self).with_text(visit);
    }
}
