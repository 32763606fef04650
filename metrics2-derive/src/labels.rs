//! `#[derive(Labels)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, GenericParam, Ident, Result};

use crate::attr::{runtime_in, unknown};

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new(ident.span(), "`Labels` can be derived only for a struct with named fields"));
    };
    if let Some(parameter) = input.generics.params.iter().find(|it| !matches!(it, GenericParam::Lifetime(_)))
    {
        return Err(Error::new_spanned(parameter, "labels can have lifetimes, but no other parameters"));
    }

    let members: Vec<&Ident> = fields.named.iter().filter_map(|field| field.ident.as_ref()).collect();
    let names: Vec<String> = members.iter().map(|member| member.unraw().to_string()).collect();
    for (index, name) in names.iter().enumerate() {
        // Prometheus lower-cases label names, and every record already has these two tags.
        let taken = names[..index].iter().map(String::as_str).chain(["context", "hostname"]);
        if taken.into_iter().any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(Error::new(members[index].span(), format!("the label name `{name}` is taken")));
        }
    }

    let runtime = runtime_in(&input.attrs, "labels", |key| unknown(key, "crate"))?;
    let types = fields.named.iter().map(|field| &field.ty);
    let bits = types.clone().map(|label| quote!(<#label as #runtime::LabelValue>::BITS));
    let statics = input.generics.lifetimes().map(|_| quote!('static));
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #runtime::Labels for #ident #arguments #bounds {
            type Static = #ident<#(#statics),*>;
            const NAMES: &'static [&'static str] = &[#(#names),*];
            const BITS: &'static [u32] = &[#(#bits),*];

            #[inline]
            fn visit(&self, __visit: &mut impl ::core::ops::FnMut(&str)) {
                #(<#types as #runtime::LabelValue>::with_text(&self.#members, &mut *__visit);)*
            }
        }
    })
}
