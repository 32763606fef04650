//! A metric's name: the value of `name = ..`, or else its field's name in Hadoop's spelling.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit, LitStr, Path, Result};

#[derive(Clone)]
pub(crate) enum Name {
    Known(LitStr),
    /// Only the compiler can work it out.
    Constant(Box<Expr>),
}

impl Name {
    pub(crate) fn new(text: &str, span: Span) -> Self {
        Self::Known(LitStr::new(text, span))
    }

    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Known(text) => Some(text.value()),
            Self::Constant(_) => None,
        }
    }

    /// The name, with the check that the macro makes of a known one.
    pub(crate) fn checked(&self, runtime: &Path) -> TokenStream {
        match self {
            Self::Known(text) => text.to_token_stream(),
            Self::Constant(name) => quote_spanned!(name.span()=> #runtime::__private::checked_name(#name)),
        }
    }
}

impl Parse for Name {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = input.parse()?;
        Ok(match literal(&name) {
            Some(Lit::Str(text)) => Self::Known(text.clone()),
            _ => Self::Constant(Box::new(name)),
        })
    }
}

impl ToTokens for Name {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Known(text) => text.to_tokens(tokens),
            Self::Constant(name) => name.to_tokens(tokens),
        }
    }
}

/// Looks through the invisible brackets that `macro_rules!` puts around an argument.
pub(crate) fn literal(expression: &Expr) -> Option<&Lit> {
    match expression {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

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
