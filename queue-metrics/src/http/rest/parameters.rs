//! A request's query string. As in Hadoop, an empty value is no value, and unknown names are ignored.

use std::collections::BTreeSet;

use metrics2::http::Request;

pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub(super) fn of(request: &Request<()>) -> Self {
        let query = request.uri().query().unwrap_or_default();
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn first(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// A list may be repeated, split by commas or both, and is in any case. Its items come in lower case.
    pub(super) fn list(&self, name: &str) -> BTreeSet<String> {
        let items = self.all(name).flat_map(|value| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_lowercase).collect()
    }

    /// Those of the `known` words that the list has, in their order, or else a message about another.
    pub(super) fn words(&self, name: &str, known: &[&'static str]) -> Result<Vec<&'static str>, String> {
        let mut items = self.list(name);
        let words = known.iter().copied().filter(|word| items.remove(&word.to_lowercase())).collect();
        items.first().map_or(Ok(words), |other| Err(not_among(name, other, known)))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, value)| own == name && !value.is_empty()).map(|(_, value)| &**value)
    }
}

pub(super) fn not_among(name: &str, found: &str, known: &[&str]) -> String {
    format!("Invalid {name} {found} specified. It should be one of [{}]", known.join(", "))
}
