//! From Rust's spelling of a name to Hadoop's, and the path of the runtime crate.

use proc_macro_crate::{FoundCrate, crate_name};
use quote::format_ident;
use syn::{Path, parse_quote};

/// `allocated_mb` becomes `AllocatedMB`.
pub(crate) fn pascal_case(snake: &str) -> String {
    snake.split('_').map(word).collect()
}

fn word(word: &str) -> String {
    match word {
        "kb" | "mb" | "gb" => word.to_uppercase(),
        "vcores" => "VCores".to_owned(),
        _ => {
            let mut letters = word.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
        }
    }
}

/// The runtime crate, under whatever name the caller's manifest gives it.
pub(crate) fn runtime_crate() -> Path {
    match crate_name("metrics2") {
        Ok(FoundCrate::Name(name)) => {
            let name = format_ident!("{name}");
            parse_quote!(::#name)
        }
        Ok(FoundCrate::Itself) | Err(_) => parse_quote!(::metrics2),
    }
}
