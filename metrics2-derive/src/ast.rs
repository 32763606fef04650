//! The annotated struct as a checked list of what it emits.

use std::collections::HashSet;

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Field, Ident, Lit, LitStr, Member, Path, Result, Type};

use crate::attr::{MetricKeys, SourceKeys, default_runtime, doc_summary};
use crate::name::{Name, literal, pascal_case};

pub(crate) struct Source<'a> {
    pub(crate) runtime: Path,
    pub(crate) name: Name,
    pub(crate) about: Option<String>,
    pub(crate) context: Option<LitStr>,
    pub(crate) entries: Vec<Entry<'a>>,
}

/// One field or computed value.
pub(crate) struct Entry<'a> {
    pub(crate) origin: Origin<'a>,
    pub(crate) role: Role,
    pub(crate) name: Name,
    pub(crate) description: Option<String>,
    pub(crate) keys: MetricKeys,
}

pub(crate) enum Origin<'a> {
    Field(Member, &'a Type),
    Method(Ident),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Metric,
    Flatten,
    Tag,
    Gauge,
    Counter,
}

impl<'a> Source<'a> {
    pub(crate) fn parse(input: &'a DeriveInput) -> Result<Self> {
        let fields = match &input.data {
            Data::Struct(data) => &data.fields,
            Data::Enum(data) => return Err(only_structs(data.enum_token.span)),
            Data::Union(data) => return Err(only_structs(data.union_token.span)),
        };
        let keys = SourceKeys::parse(&input.attrs)?;

        let mut entries = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            entries.extend(Entry::of_field(index, field)?);
        }
        for attribute in input.attrs.iter().filter(|attribute| is_metric(attribute)) {
            entries.push(Entry::computed(attribute)?);
        }
        if entries.is_empty() {
            return Err(Error::new(input.ident.span(), "this struct has no `#[metric]` field"));
        }
        reject_repeats(&entries)?;

        let name =
            keys.name.unwrap_or_else(|| Name::new(&input.ident.unraw().to_string(), input.ident.span()));
        let about = keys.about.map(|about| about.value()).or_else(|| doc_summary(&input.attrs));
        Ok(Self {
            runtime: keys.runtime.unwrap_or_else(default_runtime),
            about,
            name,
            context: keys.context,
            entries,
        })
    }
}

impl<'a> Entry<'a> {
    fn of_field(index: usize, field: &'a Field) -> Result<Option<Self>> {
        if let Some(stray) = field.attrs.iter().find(|attribute| attribute.path().is_ident("metrics")) {
            return Err(Error::new_spanned(stray.path(), "a field takes `#[metric]`, without the `s`"));
        }
        if !field.attrs.iter().any(is_metric) {
            return Ok(None);
        }
        let keys = MetricKeys::parse(field.attrs.iter().filter(|attribute| is_metric(attribute)))?;
        if let Some(method) = &keys.method {
            return Err(Error::new(
                method.span(),
                "put `#[metric(method = ..)]` on the struct, not on a field",
            ));
        }
        let (member, name, span) = match &field.ident {
            Some(ident) => (ident.clone().into(), pascal_case(&ident.unraw().to_string()), ident.span()),
            None => (index.into(), String::new(), field.ty.span()),
        };
        Self::new(Origin::Field(member, &field.ty), keys, name, span, doc_summary(&field.attrs)).map(Some)
    }

    fn computed(attribute: &Attribute) -> Result<Self> {
        let keys = MetricKeys::parse([attribute])?;
        let (Some(method), true) =
            (keys.method.clone(), keys.role.as_ref().is_some_and(|role| role != "flatten"))
        else {
            let message =
                "on a struct, `#[metric]` needs `method = ..` and one of `gauge`, `counter` or `tag`";
            return Err(Error::new_spanned(attribute.path(), message));
        };
        let spelled = method.unraw().to_string();
        let name = pascal_case(spelled.strip_prefix("get_").unwrap_or(&spelled));
        let span = method.span();
        Self::new(Origin::Method(method), keys, name, span, None)
    }

    fn new(
        origin: Origin<'a>,
        keys: MetricKeys,
        name: String,
        span: Span,
        doc: Option<String>,
    ) -> Result<Self> {
        let role = match keys.role.as_ref().map(Ident::to_string).as_deref() {
            Some("flatten") => Role::Flatten,
            Some("tag") => Role::Tag,
            Some("gauge") => Role::Gauge,
            Some("counter") => Role::Counter,
            _ => Role::Metric,
        };
        reject_misplaced_options(&keys, role)?;

        let name = match (&keys.name, role) {
            (Some(name), Role::Flatten) => {
                return Err(Error::new(name.span(), "a flattened field has no name"));
            }
            (Some(name), _) => name.clone(),
            (None, _) => Name::new(&name, span),
        };
        let is_unsound = |text: String| text.is_empty() || text.contains(char::is_whitespace);
        if role != Role::Flatten && name.text().is_some_and(is_unsound) {
            return Err(Error::new(name.span(), "a metric needs a name without whitespace: `name = \"..\"`"));
        }
        let description = keys.description.as_ref().map(LitStr::value).or(doc);
        Ok(Self { origin, role, name, description, keys })
    }
}

fn reject_misplaced_options(keys: &MetricKeys, role: Role) -> Result<()> {
    let sampling = [
        keys.extended.as_ref().map(Ident::span),
        keys.inverse.as_ref().map(Ident::span),
        keys.sample_name.as_ref().map(LitStr::span),
        keys.value_name.as_ref().map(LitStr::span),
        keys.interval.as_ref().map(Spanned::span),
    ];
    if let Some(span) = sampling.into_iter().flatten().next().filter(|_| role != Role::Metric) {
        return Err(Error::new(span, "this option is for stats, quantiles and rolling averages"));
    }
    if let Some(buckets) = keys.buckets.as_ref().filter(|_| role != Role::Metric) {
        return Err(Error::new(buckets.span(), "`buckets` is for histograms"));
    }
    if let Some(int) = keys.int.as_ref().filter(|_| matches!(role, Role::Tag | Role::Flatten)) {
        return Err(Error::new(int.span(), "`int` is for counters and gauges"));
    }
    if let Some(unit) = keys.unit.as_ref().filter(|_| matches!(role, Role::Tag | Role::Flatten)) {
        return Err(Error::new(unit.span(), "a tag or a flattened field has no unit"));
    }
    if let Some(display) = keys.display.as_ref().filter(|_| role != Role::Tag) {
        return Err(Error::new(display.span(), "`display` is for tags: write `#[metric(tag, display)]`"));
    }
    match keys.interval.as_ref().and_then(literal) {
        Some(Lit::Int(seconds)) if seconds.base10_parse::<u64>()? > 0 && seconds.suffix().is_empty() => {
            Ok(())
        }
        Some(other) => Err(Error::new(other.span(), "`interval` is a whole number of seconds, at least 1")),
        None => Ok(()),
    }
}

/// Tags and metrics have separate name spaces. Names that are constants are checked when the source is registered.
fn reject_repeats(entries: &[Entry<'_>]) -> Result<()> {
    let mut seen = HashSet::new();
    for entry in entries.iter().filter(|entry| entry.role != Role::Flatten) {
        if let Some(name) = entry.name.text()
            && !seen.insert((name.clone(), entry.role == Role::Tag))
        {
            return Err(Error::new(entry.name.span(), format!("the name `{name}` is used twice")));
        }
    }
    Ok(())
}

fn is_metric(attribute: &Attribute) -> bool {
    attribute.path().is_ident("metric")
}

fn only_structs(span: Span) -> Error {
    Error::new(span, "`Metrics` can be derived only for a struct")
}
