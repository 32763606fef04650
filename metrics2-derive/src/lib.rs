//! The derive macros of `metrics2`, which re-exports and documents them.

mod ast;
mod attr;
mod expand;
mod idle_options;
mod label_value;
mod labels;
mod name;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a struct a `MetricsSource` that emits its `#[metric]` fields as one record.
#[proc_macro_derive(Metrics, attributes(metrics, metric))]
pub fn derive_metrics(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input);
    match ast::Source::parse(&input) {
        Ok(source) => expand::source(&input, &source),
        Err(error) => expand::fallback(&input, &error),
    }
    .into()
}

/// Makes a struct's fields the labels of a `Family`.
#[proc_macro_derive(Labels, attributes(labels))]
pub fn derive_labels(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input);
    labels::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes an enum's variants the values of a label or tag.
#[proc_macro_derive(LabelValue, attributes(label))]
pub fn derive_label_value(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input);
    label_value::expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}
