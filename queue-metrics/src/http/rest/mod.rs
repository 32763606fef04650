//! YARN's read-only REST API, apart from `/metrics`. A long document is written as it is sent.

mod apps;
mod nested;
mod nodes;
mod scheduler;
mod writer;

use std::collections::BTreeSet;
use std::time::SystemTime;

use metrics2::http::{Handler, Parts, Request, Response, respond};
use percent_encoding::percent_decode_str;

use self::writer::Writer;
use super::{Format, NO_TREE, PLAIN_TEXT, Routes, not_acceptable, with_header};
use crate::api::{HaState, QueueTree, RMInfo};
use crate::model::millis_since_epoch;
use crate::report::Query;

const BASE: &str = "/ws/v1/cluster";

/// What a document is made from.
struct Call<'a> {
    tree: QueueTree,
    format: Format,
    parameters: Parameters,
    path: &'a str,
    ha_state: HaState,
}

type View<B> = fn(&Call<'_>) -> Result<B, Fault>;

pub(super) fn add_routes(routes: &Routes, mut handler: Handler) -> Handler {
    let answer = |view: View<Vec<u8>>| {
        let routes = routes.clone();
        move |request: &Request<()>| answer(&routes, request, view)
    };
    handler = handler
        .route(BASE, answer(info))
        .route(&format!("{BASE}/info"), answer(info))
        .route(&format!("{BASE}/appstatistics"), answer(apps::statistics))
        .route_below(&format!("{BASE}/apps"), answer(apps::one))
        .route_below(&format!("{BASE}/nodes"), answer(nodes::one));
    let long: [(&str, View<Parts>); 3] =
        [("scheduler", scheduler::document), ("apps", apps::list), ("nodes", nodes::list)];
    for (name, view) in long {
        let routes = routes.clone();
        handler = handler
            .route_parts(&format!("{BASE}/{name}"), move |request| self::answer(&routes, request, view));
    }
    handler
}

fn answer<B: From<Vec<u8>>>(routes: &Routes, request: &Request<()>, view: View<B>) -> Response<B> {
    let Some(tree) = routes.tree.lock().upgrade() else {
        return respond(503, PLAIN_TEXT, format!("{NO_TREE}\n")).map(B::from);
    };
    let response = match Format::wanted_by(request) {
        None => not_acceptable(),
        Some(format) => {
            let (path, parameters) = (request.uri().path(), Parameters::of(request));
            let ha_state = routes.rm_info.as_ref().map(RMInfo::state).unwrap_or_default();
            match view(&Call { tree, format, parameters, path, ha_state }) {
                Ok(body) => {
                    return with_header(respond(200, format.content_type(), []), "vary", "Accept")
                        .map(|_| body);
                }
                Err(fault) => fault.response(format),
            }
        }
    };
    with_header(response, "vary", "Accept").map(B::from)
}

impl Call<'_> {
    /// The id that follows `/apps/` or `/nodes/`, decoded, and what follows that.
    fn id(&self) -> (String, &str) {
        let below = self.path.trim_end_matches('/').get(BASE.len() + 1..).unwrap_or_default();
        let mut segments = below.splitn(3, '/').skip(1);
        let id = percent_decode_str(segments.next().unwrap_or_default()).decode_utf8_lossy();
        (id.into_owned(), segments.next().unwrap_or_default())
    }
}

fn info(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let started = millis(call.tree.report(Query::new().without_queues()).registered_at);
    let ha_state = match call.ha_state {
        HaState::Active => "ACTIVE",
        HaState::Standby => "STANDBY",
    };
    Ok(Writer::whole(call.format, "clusterInfo", |out| {
        out.integer("id", started).integer("startedOn", started);
        out.text("state", "STARTED").text("haState", ha_state);
        out.text("resourceManagerVersion", env!("CARGO_PKG_VERSION"));
    }))
}

/// `{"<root>":{"<name>":[..]}}`, with a part for each item. An empty list stays, since not every client does without.
fn list_of<T: Send + Sync + 'static>(
    format: Format,
    [root, name]: [&'static str; 2],
    items: Vec<T>,
    write: impl Fn(&mut Writer<'_>, &T) + Send + Sync + 'static,
) -> Parts {
    Parts::new(items.len() + 1, move |index, bytes| {
        let mut out = Writer::resume(format, bytes, index > 0);
        if index == 0 {
            out.begin(root).open_list(name);
        }
        match items.get(index) {
            Some(item) => {
                write(out.open_item(name), item);
                out.close(name);
            }
            None => out.close_list().end(root),
        }
    })
}

fn millis(time: SystemTime) -> i64 {
    millis_since_epoch(time).try_into().unwrap_or(i64::MAX)
}

/// 0 of an empty whole, because clients stop at `NaN`.
fn percent(part: i64, whole: i64) -> f32 {
    if whole > 0 { (part as f64 * 100.0 / whole as f64) as f32 } else { 0.0 }
}

/// A request's query string. As in Hadoop, an empty value is no value, and unknown names are ignored.
struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn of(request: &Request<()>) -> Self {
        let query = request.uri().query().unwrap_or_default();
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    fn first(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// A list may be repeated, split by commas or both, and is in any case. Its items come in lower case.
    fn list(&self, name: &str) -> BTreeSet<String> {
        let items = self.all(name).flat_map(|value| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_lowercase).collect()
    }

    /// Those of the `known` words that the list has, in their order, or else a message about another.
    fn words(&self, name: &str, known: &[&'static str]) -> Result<Vec<&'static str>, String> {
        let mut items = self.list(name);
        let words = known.iter().copied().filter(|word| items.remove(&word.to_lowercase())).collect();
        items.first().map_or(Ok(words), |other| Err(not_among(name, other, known)))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, value)| own == name && !value.is_empty()).map(|(_, value)| &**value)
    }
}

fn not_among(name: &str, found: &str, known: &[&str]) -> String {
    format!("Invalid {name} {found} specified. It should be one of [{}]", known.join(", "))
}

/// Why a request has no document, by the class that Hadoop throws. Each has its message.
enum Fault {
    NotFound(String),
    BadRequest(String),
    IllegalArgument(String),
}

impl Fault {
    fn no_such_path() -> Self {
        Self::NotFound("there is no such document".to_owned())
    }

    fn response(&self, format: Format) -> Response<Vec<u8>> {
        const WEB_APP: &str = "org.apache.hadoop.yarn.webapp";
        const CAUSE: &str = "java.lang.Exception: ";
        let (status, package, class, cause, message) = match self {
            Self::NotFound(message) => (404, WEB_APP, "NotFoundException", CAUSE, message),
            Self::BadRequest(message) => (400, WEB_APP, "BadRequestException", CAUSE, message),
            Self::IllegalArgument(message) => (400, "java.lang", "IllegalArgumentException", "", message),
        };
        let body = Writer::whole(format, "RemoteException", |out| {
            out.text("exception", class).text("message", &format!("{cause}{message}"));
            out.text("javaClassName", &format!("{package}.{class}"));
        });
        respond(status, format.content_type(), body)
    }
}
