//! Reads the keys of `#[metrics(..)]` and `#[metric(..)]`.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::token::Bracket;
use syn::{
    Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, Path, Result, Token, bracketed, parse_quote,
};

use crate::name::Name;

/// `#[metrics(..)]`, on the struct.
#[derive(Default)]
pub(crate) struct SourceKeys {
    pub(crate) name: Option<Name>,
    pub(crate) about: Option<LitStr>,
    pub(crate) context: Option<LitStr>,
    pub(crate) runtime: Option<Path>,
}

/// `#[metric(..)]`, on a field or, for a computed value, on the struct.
#[derive(Default)]
pub(crate) struct MetricKeys {
    pub(crate) description: Option<LitStr>,
    pub(crate) name: Option<Name>,
    pub(crate) method: Option<Ident>,
    /// `tag`, `gauge`, `counter` or `flatten`.
    pub(crate) role: Option<Ident>,
    pub(crate) display: Option<Ident>,
    pub(crate) int: Option<Ident>,
    pub(crate) extended: Option<Ident>,
    pub(crate) inverse: Option<Ident>,
    pub(crate) sample_name: Option<LitStr>,
    pub(crate) value_name: Option<LitStr>,
    pub(crate) unit: Option<Ident>,
    pub(crate) interval: Option<Expr>,
    pub(crate) buckets: Option<Buckets>,
}

/// The value of `buckets = ..`.
pub(crate) enum Buckets {
    List(Span, Punctuated<Expr, Token![,]>),
    /// An array or slice of `f64`.
    Constant(Expr),
}

impl Buckets {
    pub(crate) fn span(&self) -> Span {
        match self {
            Self::List(span, _) => *span,
            Self::Constant(constant) => constant.span(),
        }
    }
}

impl Parse for Buckets {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(Bracket) {
            return input.parse().map(Self::Constant);
        }
        let list;
        let span = bracketed!(list in input).span.join();
        Ok(Self::List(span, Punctuated::parse_terminated(&list)?))
    }
}

impl SourceKeys {
    pub(crate) fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut keys = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("metrics")) {
            each_argument(attribute, |input| {
                let key = input.call(Ident::parse_any)?;
                match key.to_string().as_str() {
                    "name" => set(&mut keys.name, &key, value(input)?),
                    "about" => set(&mut keys.about, &key, value(input)?),
                    "context" => set(&mut keys.context, &key, value(input)?),
                    "crate" => set(&mut keys.runtime, &key, value(input)?),
                    _ => Err(unknown(&key, "name, about, context or crate")),
                }
            })?;
        }
        Ok(keys)
    }
}

impl MetricKeys {
    pub(crate) fn parse<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> Result<Self> {
        let mut keys = Self::default();
        for attribute in attributes {
            each_argument(attribute, |input| keys.parse_argument(input))?;
        }
        Ok(keys)
    }

    fn parse_argument(&mut self, input: ParseStream<'_>) -> Result<()> {
        if input.peek(LitStr) {
            let text: LitStr = input.parse()?;
            return match self.description.replace(text.clone()) {
                Some(_) => {
                    Err(Error::new(text.span(), "a second description; for a name write `name = \"..\"`"))
                }
                None => Ok(()),
            };
        }
        let key = input.call(Ident::parse_any)?;
        match key.to_string().as_str() {
            "name" => set(&mut self.name, &key, value(input)?),
            "method" => set(&mut self.method, &key, value(input)?),
            "tag" | "gauge" | "counter" | "flatten" => match self.role.replace(key.clone()) {
                Some(first) => Err(Error::new(key.span(), format!("`{key}` cannot follow `{first}`"))),
                None => Ok(()),
            },
            "display" => set(&mut self.display, &key, key.clone()),
            "int" => set(&mut self.int, &key, key.clone()),
            "extended" => set(&mut self.extended, &key, key.clone()),
            "inverse" => set(&mut self.inverse, &key, key.clone()),
            "sample_name" => set(&mut self.sample_name, &key, value(input)?),
            "value_name" => set(&mut self.value_name, &key, value(input)?),
            "unit" => set(&mut self.unit, &key, value(input)?),
            "interval" => set(&mut self.interval, &key, value(input)?),
            "buckets" => set(&mut self.buckets, &key, value(input)?),
            "context" | "about" => {
                Err(Error::new(key.span(), format!("`{key}` belongs in `#[metrics(..)]`, on the struct")))
            }
            "help" | "description" => {
                Err(Error::new(key.span(), "a description is a doc comment, or a bare string"))
            }
            _ => Err(unknown(
                &key,
                "name, tag, display, gauge, counter, int, unit, flatten, method, extended, inverse, sample_name, value_name, interval or buckets",
            )),
        }
    }
}

/// Where `metrics2` is, unless `crate = path` says otherwise.
pub(crate) fn default_runtime() -> Path {
    parse_quote!(::metrics2)
}

/// Reads the attribute `name` of a type, whose only key is `crate = path`. `refuse` gives the error for any other.
pub(crate) fn runtime_in(
    attributes: &[Attribute],
    name: &str,
    refuse: impl Fn(&Ident) -> Error,
) -> Result<Path> {
    let mut runtime = None;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(name)) {
        each_argument(attribute, |input| {
            let key = input.call(Ident::parse_any)?;
            if key == "crate" { set(&mut runtime, &key, value(input)?) } else { Err(refuse(&key)) }
        })?;
    }
    Ok(runtime.unwrap_or_else(default_runtime))
}

/// The first paragraph of a doc comment, on one line.
pub(crate) fn doc_summary(attributes: &[Attribute]) -> Option<String> {
    let comment: Vec<String> = attributes
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
                _ => None,
            },
            _ => None,
        })
        .collect();
    let comment = comment.join("\n");
    let lines = comment.lines().map(str::trim).skip_while(|line| line.is_empty());
    let summary: Vec<&str> = lines.take_while(|line| !line.is_empty()).collect();
    (!summary.is_empty()).then(|| summary.join(" "))
}

pub(crate) fn each_argument(
    attribute: &Attribute,
    mut read: impl FnMut(ParseStream<'_>) -> Result<()>,
) -> Result<()> {
    if matches!(attribute.meta, Meta::Path(_)) {
        return Ok(());
    }
    attribute.parse_args_with(|input: ParseStream<'_>| {
        while !input.is_empty() {
            read(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    })
}

pub(crate) fn value<T: Parse>(input: ParseStream<'_>) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}

pub(crate) fn set<T>(place: &mut Option<T>, key: &Ident, value: T) -> Result<()> {
    match place.replace(value) {
        Some(_) => Err(Error::new(key.span(), format!("`{key}` is given twice"))),
        None => Ok(()),
    }
}

pub(crate) fn unknown(key: &Ident, expected: &str) -> Error {
    Error::new(key.span(), format!("unknown key `{key}`; expected {expected}"))
}
