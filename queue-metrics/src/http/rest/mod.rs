//! YARN's read-only REST API, apart from `/metrics`. A long document is written as it is sent.

mod app;
mod app_filter;
mod apps;
mod capacity;
mod fair;
mod fault;
mod nested;
mod nodes;
mod parameters;
mod scheduler;
mod writer;

use std::time::SystemTime;

use metrics2::http::{Handler, Parts, Request, Response, respond};
use percent_encoding::percent_decode_str;

use self::fault::Fault;
use self::parameters::Parameters;
use self::writer::Writer;
use super::format::{Format, not_acceptable};
use super::{NO_TREE, PLAIN_TEXT, Routes, with_header};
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
