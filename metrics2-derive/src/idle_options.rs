//! Warns of an option that the field's type takes no notice of, such as `interval` on a counter.
//!
//! A macro sees only how a type is written. So this knows the library's types by name, and says nothing of others.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{GenericArgument, Ident, LitStr, PathArguments, Type};

use crate::attr::{Buckets, MetricKeys};

pub(crate) fn warnings(field_type: &Type, keys: &MetricKeys) -> TokenStream {
    let Some((metric, options)) = metric_in(field_type) else { return TokenStream::new() };
    let given = [
        ("int", keys.int.as_ref().map(Ident::span)),
        ("extended", keys.extended.as_ref().map(Ident::span)),
        ("inverse", keys.inverse.as_ref().map(Ident::span)),
        ("sample_name", keys.sample_name.as_ref().map(LitStr::span)),
        ("value_name", keys.value_name.as_ref().map(LitStr::span)),
        ("interval", keys.interval.as_ref().map(Spanned::span)),
        ("buckets", keys.buckets.as_ref().map(Buckets::span)),
    ];
    let idle = given.into_iter().filter(|(option, _)| !options.contains(option));
    idle.filter_map(|(option, span)| {
        Some(warning(span?, &format!("`{option}` does nothing on a `{metric}`; remove it")))
    })
    .collect()
}

/// The library's metric that the type is or holds, with the options that it reads.
fn metric_in(field_type: &Type) -> Option<(&Ident, &'static [&'static str])> {
    let last = match field_type {
        Type::Path(path) => path.path.segments.last()?,
        Type::Reference(reference) => return metric_in(&reference.elem),
        Type::Group(group) => return metric_in(&group.elem),
        _ => return None,
    };
    let options: &[&str] = match last.ident.to_string().as_str() {
        "MutableCounterInt" | "MutableCounterLong" | "MutableGaugeInt" | "MutableGaugeLong" => &["int"],
        "MutableCounterDouble" | "MutableGaugeDouble" | "MutableGaugeFloat" | "MetricsRegistry" => &[],
        "MutableHistogram" => &["buckets"],
        "MutableStat" | "MutableRate" | "MutableRates" => {
            &["extended", "interval", "sample_name", "value_name"]
        }
        "MutableQuantiles" => &["inverse", "interval", "sample_name", "value_name"],
        "MutableRollingAverages" => &["interval", "value_name"],
        "Arc" | "Box" | "Family" | "Mutex" | "Option" | "RwLock" => {
            let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
            let GenericArgument::Type(inner) = list.args.last()? else { return None };
            return metric_in(inner);
        }
        _ => return None,
    };
    Some((&last.ident, options))
}

/// On stable Rust, a macro can warn only by using something that is deprecated.
fn warning(span: Span, message: &str) -> TokenStream {
    quote_spanned! {span=> {
        #[deprecated(note = #message)]
        const IDLE_OPTION: bool = true;
        let _ = IDLE_OPTION;
    }}
}
