//! Writes the trait impls for a checked struct.

use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Generics, Ident, Lit, Path, Type, parse_quote};

use crate::ast::{Entry, Origin, Role, Source};
use crate::attr::{Buckets, SourceKeys, default_runtime};
use crate::idle_options;
use crate::name::{Name, literal};

pub(crate) fn source(input: &DeriveInput, source: &Source<'_>) -> TokenStream {
    let Source { runtime, name, about, context, entries } = source;
    let mut generics = input.generics.clone();
    for entry in entries {
        if let Origin::Field(_, field_type) = &entry.origin
            && mentions_parameter(field_type.to_token_stream(), &input.generics)
        {
            let bound = bound_for(runtime, entry, field_type);
            generics.make_where_clause().predicates.push(parse_quote!(#field_type: #bound));
        }
    }

    // Hadoop puts `Context` after a source's fixed tags and before its computed ones; Graphite paths show that order.
    let (fields, computed): (Vec<&Entry<'_>>, Vec<&Entry<'_>>) =
        entries.iter().partition(|entry| matches!(entry.origin, Origin::Field(..)));
    let fields = fields.into_iter().map(|entry| emit(runtime, entry));
    let computed = computed.into_iter().map(|entry| emit(runtime, entry));
    let context = context.iter();
    let add_fields = quote! {
        #(#fields)*
        #(if __nesting.is_record() { __record.context(#context); })*
        #(#computed)*
    };
    impls(runtime, &input.ident, &generics, name, about.as_deref(), &add_fields)
}

/// The error, with empty impls so that it is the only one the compiler shows.
pub(crate) fn fallback(input: &DeriveInput, error: &syn::Error) -> TokenStream {
    let error = error.to_compile_error();
    let name = Name::new("", Span::call_site());
    let runtime = SourceKeys::parse(&input.attrs).ok().and_then(|keys| keys.runtime);
    let impls = impls(
        &runtime.unwrap_or_else(default_runtime),
        &input.ident,
        &input.generics,
        &name,
        None,
        &TokenStream::new(),
    );
    quote!(#error #impls)
}

fn impls(
    runtime: &Path,
    ident: &Ident,
    generics: &Generics,
    name: &Name,
    about: Option<&str>,
    body: &TokenStream,
) -> TokenStream {
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let about = described(name, about);
    let mut shared = generics.clone();
    shared
        .make_where_clause()
        .predicates
        .push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync));
    let shared_bounds = &shared.where_clause;
    quote! {
        #[automatically_derived]
        impl #parameters #runtime::__private::Flatten for #ident #arguments #bounds {
            fn add_fields(
                &self,
                __nesting: #runtime::__private::Nesting<'_>,
                __record: &mut #runtime::RecordBuilder<'_>,
                __all: bool,
            ) {
                #body
            }
        }

        #[automatically_derived]
        impl #parameters #runtime::MutableMetric for #ident #arguments #bounds {
            fn snapshot(&self, __info: &#runtime::MetricsInfo, __record: &mut #runtime::RecordBuilder<'_>, __all: bool) {
                #runtime::__private::Flatten::add_fields(self, #runtime::__private::Nesting::Field(__info), __record, __all);
            }
        }

        #[automatically_derived]
        impl #parameters #runtime::MetricsSource for #ident #arguments #shared_bounds {
            fn get_metrics(&self, __collector: &mut #runtime::MetricsCollector, __all: bool) {
                static __RECORD: #runtime::__private::Described =
                    #runtime::__private::Described::new(#name, #about, #runtime::__private::Options::DEFAULT);
                let mut __record = __collector.add_record(__RECORD.info());
                #runtime::__private::Flatten::add_fields(self, #runtime::__private::Nesting::Record, &mut __record, __all);
            }
        }
    }
}

fn emit(runtime: &Path, entry: &Entry<'_>) -> TokenStream {
    // A value of the wrong type is reported at the field's type, or at the method's name.
    let (value, span) = match &entry.origin {
        Origin::Field(member, field_type) => (quote!(&self.#member), field_type.span()),
        Origin::Method(method) => (quote!(&self.#method()), method.span()),
    };
    let value_type = match &entry.origin {
        Origin::Field(_, field_type) => field_type.to_token_stream(),
        Origin::Method(_) => quote_spanned!(span=> _),
    };
    let value: TokenStream = value.into_iter().map(|token| located(token, span)).collect();
    let required = required_trait(runtime, entry);
    let via = quote!(<#value_type as #required>);
    let call = match entry.role {
        Role::Flatten => return quote!(#via::add_fields(#value, __nesting.flattened(), __record, __all);),
        Role::Metric => quote!(#via::snapshot(#value, &__info, __record, __all);),
        Role::Tag if entry.keys.display.is_some() => quote!(__record.tag(__info, #via::displayed(#value));),
        Role::Tag => quote!(__record.tag(__info, #via::tag_value(#value));),
        Role::Gauge | Role::Counter => quote! {
            if let ::core::option::Option::Some(__value) = #via::read(#value) {
                __record.value(__info, __value);
            }
        },
    };
    let (name, description) =
        (entry.name.checked(runtime), described(&entry.name, entry.description.as_deref()));
    let options = options(runtime, entry);
    let warnings = match &entry.origin {
        Origin::Field(_, field_type) => idle_options::warnings(field_type, &entry.keys),
        Origin::Method(_) => TokenStream::new(),
    };
    quote! {{
        #warnings
        static __INFO: #runtime::__private::Described = #runtime::__private::Described::new(#name, #description, #options);
        let __info = __nesting.info(&__INFO);
        #call
    }}
}

/// What has no description is described by its name.
fn described(name: &Name, description: Option<&str>) -> TokenStream {
    description.map_or_else(|| name.to_token_stream(), ToTokens::into_token_stream)
}

fn options(runtime: &Path, entry: &Entry<'_>) -> TokenStream {
    let keys = &entry.keys;
    let (int, extended, inverse) = (keys.int.is_some(), keys.extended.is_some(), keys.inverse.is_some());
    let (sample_name, value_name, interval) =
        (keys.sample_name.iter(), keys.value_name.iter(), keys.interval.iter());
    let unit = keys.unit.iter();
    let buckets = keys.buckets.iter().map(bounds);
    quote! {
        #runtime::__private::Options {
            int: #int,
            extended: #extended,
            inverse: #inverse,
            #(unit: ::core::option::Option::Some(#runtime::Unit::#unit),)*
            #(buckets: ::core::option::Option::Some(#buckets),)*
            #(sample_name: #sample_name,)*
            #(value_name: #value_name,)*
            #(interval: ::core::option::Option::Some(#runtime::__private::Interval(#interval).checked()),)*
            ..#runtime::__private::Options::DEFAULT
        }
    }
}

/// A list that is written out may hold whole numbers. `split_at` makes a slice of an array and of a slice alike.
fn bounds(buckets: &Buckets) -> TokenStream {
    let list = match buckets {
        Buckets::List(_, list) => list,
        Buckets::Constant(constant) => return quote!((#constant).split_at(0).1),
    };
    let bounds = list.iter().map(|bound| match literal(bound) {
        Some(Lit::Int(whole)) => {
            let mut fraction = Literal::f64_suffixed(whole.base10_parse().unwrap_or(f64::MAX));
            fraction.set_span(whole.span());
            fraction.into_token_stream()
        }
        _ => quote!((#bound) as f64),
    });
    quote!(&[#(#bounds),*])
}

/// What a generic field's type must implement.
fn bound_for(runtime: &Path, entry: &Entry<'_>, field_type: &Type) -> TokenStream {
    if entry.keys.display.is_none() {
        return required_trait(runtime, entry);
    }
    let is_option = matches!(field_type, Type::Path(it) if it.path.segments.last().is_some_and(|last| last.ident == "Option"));
    let marker = if is_option { quote!(::core::option::Option<()>) } else { quote!(()) };
    quote!(#runtime::__private::DisplayedTag<#marker>)
}

fn required_trait(runtime: &Path, entry: &Entry<'_>) -> TokenStream {
    match entry.role {
        Role::Metric => quote!(#runtime::MutableMetric),
        Role::Flatten => quote!(#runtime::__private::Flatten),
        Role::Tag if entry.keys.display.is_some() => quote!(#runtime::__private::DisplayedTag<_>),
        Role::Tag => quote!(#runtime::TagValue),
        Role::Gauge => quote!(#runtime::__private::GaugeField),
        Role::Counter => quote!(#runtime::__private::CounterField),
    }
}

/// Moves where errors point without changing how `self` resolves, which matters inside `macro_rules!`.
fn located(mut token: TokenTree, span: Span) -> TokenTree {
    token.set_span(token.span().located_at(span));
    token
}

fn mentions_parameter(tokens: TokenStream, generics: &Generics) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => generics.type_params().any(|parameter| parameter.ident == ident),
        TokenTree::Group(group) => mentions_parameter(group.stream(), generics),
        _ => false,
    })
}
