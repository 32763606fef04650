//! `#[derive(LabelValue)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, Ident, LitStr, Result, Variant};

use crate::attr::{each_argument, runtime_in, set, unknown, value};

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Data::Enum(data) = &input.data else {
        return Err(Error::new(ident.span(), "`LabelValue` can be derived only for an enum"));
    };
    let runtime = runtime_in(&input.attrs, "label", |key| {
        Error::new(key.span(), format!("`{key}` belongs on a variant; an enum takes only `crate`"))
    })?;
    let mut texts: Vec<String> = Vec::new();
    for variant in &data.variants {
        let text = text_of(variant)?;
        if texts.contains(&text) {
            return Err(Error::new(variant.ident.span(), format!("the value `{text}` is used twice")));
        }
        texts.push(text);
    }

    let variants = data.variants.iter().map(|variant| &variant.ident);
    let bits = texts.len().next_power_of_two().ilog2();
    let text = quote!(match *self { #(Self::#variants => #texts,)* });
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #runtime::LabelValue for #ident #arguments #bounds {
            const BITS: u32 = #bits;

            #[inline]
            fn with_text(&self, __visit: impl ::core::ops::FnOnce(&str)) {
                __visit(#text);
            }
        }

        #[automatically_derived]
        impl #parameters #runtime::TagValue for #ident #arguments #bounds {
            fn tag_value(&self) -> ::core::option::Option<::std::sync::Arc<str>> {
                <str as #runtime::TagValue>::tag_value(#text)
            }
        }
    })
}

fn text_of(variant: &Variant) -> Result<String> {
    if !matches!(variant.fields, Fields::Unit) {
        return Err(Error::new(variant.ident.span(), "a variant that is a label's value cannot have fields"));
    }
    let mut name: Option<LitStr> = None;
    for attribute in variant.attrs.iter().filter(|attribute| attribute.path().is_ident("label")) {
        each_argument(attribute, |input| {
            let key = input.call(Ident::parse_any)?;
            if key == "name" { set(&mut name, &key, value(input)?) } else { Err(unknown(&key, "name")) }
        })?;
    }
    Ok(name.map_or_else(|| variant.ident.unraw().to_string(), |name| name.value()))
}
