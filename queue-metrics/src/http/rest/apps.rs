//! `/apps`, `/apps/{id}` and `/appstatistics`.

use metrics2::http::Parts;

use super::app::{AppContext, STATES};
use super::app_filter::{AppFilter, queue_path};
use super::fault::Fault;
use super::writer::Writer;
use super::{Call, app, list_of};
use crate::report::{AppInfo, Pick, Query, Window};

/// Newest first, and cut to `limit` last, because clients take the answer for the latest apps.
pub(super) fn list(call: &Call<'_>) -> Result<Parts, Fault> {
    let filter = AppFilter::new(&call.parameters)?;
    let (passes, queue) = (|app: &AppInfo| filter.passes(app), call.parameters.first("queue"));
    // Only the report can say which path a queue's name stands for.
    let rows = if queue.is_some() { Window::ALL } else { 0..filter.limit };
    let mut report =
        call.tree.report(Query { apps: Pick::Matching(&passes, rows), infers_sizes: true, ..Query::new() });
    let mut apps = std::mem::take(&mut report.apps.rows);
    let queue = queue.map(|queue| queue_path(queue, &report)).transpose()?;
    let is_in = |app: &AppInfo, path| if app::has_ended(app) { app.queue() == path } else { app.is_in(path) };
    apps.retain(|app| queue.is_none_or(|path| is_in(app, path)));
    apps.truncate(filter.limit);
    apps.shrink_to_fit();
    let context = AppContext::new(&report);
    Ok(list_of(call.format, ["apps", "app"], apps, move |out, app| context.write(out, app)))
}

pub(super) fn one(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let ((id, part), format) = (call.id(), call.format);
    let query =
        Query { apps: Pick::One(&id), skips_queues: !part.is_empty(), infers_sizes: true, ..Query::new() };
    let report = call.tree.report(query);
    let app = report.apps().first().ok_or_else(|| Fault::NotFound(format!("app with id: {id} not found")))?;
    Ok(match part {
        "" => Writer::whole(format, "app", |out| AppContext::new(&report).write(out, app)),
        "state" => Writer::bare(format, "appstate", |out| _ = out.text("state", app::state(app))),
        "queue" => Writer::bare(format, "appqueue", |out| _ = out.text("queue", app.queue())),
        "priority" => Writer::bare(format, "applicationpriority", |out| {
            _ = out.integer("priority", app.app().priority())
        }),
        _ => return Err(Fault::no_such_path()),
    })
}

pub(super) fn statistics(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let asked = call.parameters.words("states", &STATES).map_err(Fault::BadRequest)?;
    let states = if asked.is_empty() { &STATES[..] } else { &asked };
    let types = call.parameters.list("applicationTypes");
    if types.len() > 1 {
        return Err(Fault::BadRequest("applicationTypes may name only one type".to_owned()));
    }
    let kind = types.first().map_or("*", String::as_str);
    let report = call.tree.report(Query::new().without_queues().with_apps());
    let of_kind = report.apps().iter().filter(|app| kind == "*" || app::app_type(app).to_lowercase() == kind);
    let found: Vec<_> = of_kind.map(app::state).collect();
    Ok(Writer::whole(call.format, "appStatInfo", |out| {
        out.open_list("statItem");
        for state in states {
            let count = found.iter().filter(|own| *own == state).count();
            out.open_item("statItem").text("state", state).text("type", kind);
            out.integer("count", count as u64).close("statItem");
        }
        out.close_list();
    }))
}
