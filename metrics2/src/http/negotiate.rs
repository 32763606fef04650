//! The weights in `Accept` and `Accept-Encoding`.

use http::Request;
use http::header::{self, HeaderName};

/// How much a request wants a media type such as `application/json`, from 0 (not at all) to 1.
pub fn accept_weight<B>(request: &Request<B>, media_type: &str) -> f32 {
    // An empty header states no preference, like none at all.
    if request.headers().get_all(header::ACCEPT).iter().all(|value| value.as_bytes().trim_ascii().is_empty())
    {
        return 1.0;
    }
    let any_subtype = format!("{}/*", media_type.split('/').next().unwrap_or_default());
    weight(request, header::ACCEPT, &[media_type, &any_subtype, "*/*"])
}

pub(super) fn accepts_gzip<B>(request: &Request<B>) -> bool {
    weight(request, header::ACCEPT_ENCODING, &["gzip", "*"]) > 0.0
}

/// The weight of the first of `names` that the header lists.
fn weight<B>(request: &Request<B>, header: HeaderName, names: &[&str]) -> f32 {
    let values = request.headers().get_all(header).into_iter().filter_map(|value| value.to_str().ok());
    let items: Vec<&str> = values.flat_map(|value| value.split(',')).collect();
    let weight_in = |item: &str, name: &str| {
        let mut parts = item.split(';').map(str::trim);
        parts.next().filter(|own| own.eq_ignore_ascii_case(name))?;
        let given = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok());
        Some(given.filter(|weight| (0.0..=1.0).contains(weight)).unwrap_or(1.0))
    };
    names.iter().find_map(|name| items.iter().find_map(|item| weight_in(item, name))).unwrap_or(0.0)
}
