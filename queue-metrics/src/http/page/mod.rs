//! The status page. maud escapes every text in it.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::ledger::UserScope;
use crate::{ClusterMetricsInfo, QueueOverview, QueueTree, Resource, path, views};

const REFRESH_SECONDS: u32 = 10;

/// The top of the page and its children always show. A deeper level shows if the rows stay within this number.
const COMFORTABLE_ROWS: usize = 200;
const MAX_ROWS: usize = 2000;

/// Memory or CPU.
struct Unit {
    amount: fn(&Resource) -> i64,
    show: fn(i64) -> String,
}

const MEMORY: Unit = Unit { amount: Resource::memory_bytes, show: bytes };
const CPU: Unit =
    Unit { amount: Resource::millicores, show: |millicores| rounded(millicores as f64 / 1000.0) };

/// The page from the queue `top`, or for the whole tree. `None` if there is no such queue.
pub(super) fn render(tree: &QueueTree, top: Option<&str>) -> Option<String> {
    let report = tree.ledger().report(UserScope::All);
    let (info, all) =
        (ClusterMetricsInfo::of(tree.ledger(), &report), views::overview(tree.ledger(), &report));
    let queues = match top {
        Some(path) => subtree(&all[all.iter().position(|queue| queue.path == path)?..]),
        None => &all,
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="refresh" content=(REFRESH_SECONDS);
                link rel="icon" href="data:,";
                title { (top.unwrap_or("Cluster")) " · queue metrics" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { "Cluster" }
                    span.quiet { (tree.scheduler().name()) " scheduler · refreshes every " (REFRESH_SECONDS) " s" }
                    nav {
                        @for route in ["jmx", "prom", "ws/v1/cluster/metrics", "ws/v1/metrics"] { a href=(route) { "/" (route) } }
                    }
                }
                (totals(&info, &all))
                (heading(top))
                @if queues.is_empty() { p.quiet { "There are no queues yet." } } @else { (table(queues)) }
            }
        }
    };
    Some(page.into_string())
}

/// The first queue and all below it.
fn subtree(queues: &[QueueOverview]) -> &[QueueOverview] {
    &queues[..1 + queues[1..].iter().take_while(|below| below.depth > queues[0].depth).count()]
}

fn totals(info: &ClusterMetricsInfo, all: &[QueueOverview]) -> Markup {
    let unwell = info.lost_nodes + info.unhealthy_nodes;
    html! {
        section.cards {
            div {
                h2 { "Apps" }
                p { strong { (info.apps_running) } " running, " (info.apps_pending) " pending" }
                p.quiet { (info.apps_completed) " completed · " (info.apps_failed) " failed · " (info.apps_killed) " killed" }
            }
            @if let Some(whole) = whole_cluster(all) {
                @for (title, unit) in [("Memory", MEMORY), ("Virtual cores", CPU)] {
                    div {
                        h2 { (title) }
                        p { strong { (unit.of(&whole.allocated)) } (unit.limit(&whole)) }
                        (unit.bar(&whole))
                        p.quiet { (unit.of(&whole.reserved)) " reserved · " (unit.of(&whole.pending)) " pending" }
                    }
                }
            }
            div {
                h2 { "Nodes" }
                p { strong { (info.active_nodes) } " active of " (info.total_nodes) }
                p.quiet.warning[unwell > 0] { (info.unhealthy_nodes) " unhealthy · " (info.lost_nodes) " lost" }
            }
        }
    }
}

/// The sum of the top queues.
fn whole_cluster(all: &[QueueOverview]) -> Option<QueueOverview> {
    all.iter().filter(|queue| queue.depth == 0).cloned().reduce(|mut sum, top| {
        sum.allocated += &top.allocated;
        sum.reserved += &top.reserved;
        sum.pending += &top.pending;
        sum.limit += &top.limit;
        sum
    })
}

fn heading(top: Option<&str>) -> Markup {
    html! {
        header {
            h2.trail {
                a href="cluster" { "Queues" }
                @for path in top.into_iter().flat_map(path::lineage) { " / " (link(path, own_name(path))) }
            }
            span.legend {
                @for part in ["allocated", "reserved", "pending"] { i class=(part) {} (part) }
            }
        }
    }
}

fn table(queues: &[QueueOverview]) -> Markup {
    let top = queues[0].depth;
    let rows_down_to = |depth: usize| queues.iter().filter(|queue| queue.depth <= depth).count();
    let deepest = (top + 2..path::MAX_DEPTH)
        .take_while(|&depth| rows_down_to(depth) <= COMFORTABLE_ROWS)
        .last()
        .unwrap_or(top + 1);
    let shown = queues.iter().enumerate().filter(|(_, queue)| queue.depth <= deepest);
    html! {
        table {
            thead {
                tr {
                    th { "Queue" } th.number { "Running" } th.number { "Pending" }
                    th { "Memory" } th { "Virtual cores" } th { "Top users" }
                }
            }
            tbody {
                @for (index, queue) in shown.take(MAX_ROWS) {
                    (row(queue, queue.depth - top, if queue.depth == deepest { subtree(&queues[index..]).len() - 1 } else { 0 }))
                }
            }
        }
        @if rows_down_to(deepest) > MAX_ROWS {
            p.quiet { "The first " (MAX_ROWS) " of " (rows_down_to(deepest)) " queues. Open any other with ?queue=<path>." }
        }
    }
}

fn row(queue: &QueueOverview, indent: usize, hidden_below: usize) -> Markup {
    html! {
        tr {
            th scope="row" style={ "--depth:" (indent) } {
                (link(&queue.path, own_name(&queue.path)))
                @if hidden_below > 0 { " " span.more { (link(&queue.path, &format!("+{hidden_below} below"))) } }
            }
            @for apps in [queue.apps_running, queue.apps_pending] { td.number.quiet[apps == 0] { (apps) } }
            @for unit in [MEMORY, CPU] {
                td.usage {
                    (unit.bar(queue))
                    (unit.of(&queue.allocated)) span.quiet { (unit.limit(queue)) }
                    @if (unit.amount)(&queue.pending) != 0 { span.waiting { (unit.of(&queue.pending)) " pending" } }
                }
            }
            td.users {
                @for (user, held) in queue.top_users() { span title=(user) { bdi { (user) } " " span.quiet { (MEMORY.of(held)) } } }
            }
        }
    }
}

fn link(path: &str, text: &str) -> Markup {
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("queue", path).finish();
    html! { a href={ "?" (query) } title=(path) { bdi { (text) } } }
}

fn own_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

impl Unit {
    fn of(&self, resource: &Resource) -> String {
        (self.show)((self.amount)(resource))
    }

    fn limit(&self, queue: &QueueOverview) -> String {
        if (self.amount)(&queue.limit) > 0 { format!(" of {}", self.of(&queue.limit)) } else { String::new() }
    }

    fn bar(&self, queue: &QueueOverview) -> Markup {
        let parts =
            [("allocated", &queue.allocated), ("reserved", &queue.reserved), ("pending", &queue.pending)];
        let label = parts.map(|(name, resource)| format!("{} {name}", self.of(resource))).join(", ");
        html! {
            div.bar role="img" title=(label) {
                @for ((name, _), fraction) in parts.into_iter().zip(queue.bar(self.amount)).filter(|&(_, it)| it > 0.0) {
                    i class=(name) style=(format!("width:{:.1}%", fraction * 100.0)) {}
                }
            }
        }
    }
}

fn bytes(count: i64) -> String {
    let units = [("PB", 50), ("TB", 40), ("GB", 30), ("MB", 20)];
    let (unit, shift) =
        units.into_iter().find(|&(_, shift)| count.unsigned_abs() >> shift > 0).unwrap_or(units[3]);
    format!("{} {unit}", rounded(count as f64 / (1_u64 << shift) as f64))
}

fn rounded(number: f64) -> String {
    ((number * 100.0).round() / 100.0).to_string()
}
