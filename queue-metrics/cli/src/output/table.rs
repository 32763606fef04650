//! The queue tree, for a person to read.

use std::collections::BTreeSet;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use comfy_table::{CellAlignment, Table, presets};
use queue_metrics::{Query, QueueOverview, QueueTree, Resource};

const BAR_WIDTH: usize = 16;

/// The parts of a bar, in the order of [`QueueOverview::bar`].
const PARTS: [(&str, &str, AnsiColor); 3] = [
    ("█", "allocated", AnsiColor::Blue),
    ("▒", "reserved", AnsiColor::Magenta),
    ("░", "pending", AnsiColor::Yellow),
];

pub(crate) fn render(tree: &QueueTree, label: Option<&str>) -> String {
    let queues = tree.report(Query::new().with_users()).queues();
    let amounts = queues.iter().flat_map(|queue| queue.allocated.custom().chain(queue.pending.custom()));
    let types: BTreeSet<&str> = amounts.map(|(name, _)| name).collect();
    let has_waits = queues.iter().any(|queue| queue.is_starved || queue.oldest_pending.is_some());

    let header =
        ["QUEUE", "RUN/WAIT", "MEMORY", "ALLOC MB", "LIMIT MB", "PEND MB", "VCORES"].map(String::from);
    let header = header.into_iter().chain(types.iter().map(|name| printable(name)));
    let header = header.chain(has_waits.then(|| "WAITING".to_owned())).chain(["TOP USERS".to_owned()]);
    let rows = queues.iter().map(|queue| row(queue, &types, has_waits));
    let table = columns(header, rows, |index| index == 1 || (3..7 + types.len()).contains(&index));

    let legend = PARTS.map(|(glyph, name, _)| format!("{glyph} {name}")).join("  ");
    let heading = label.map(|label| format!("== {} ==\n", printable(label))).unwrap_or_default();
    coloured(format!("{heading}{table}\n{legend}\n\n"))
}

/// Lines up cells under a header, with the numbers to the right.
pub(crate) fn columns(
    header: impl Iterator<Item = String>,
    rows: impl Iterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if is_number(index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}

fn row(queue: &QueueOverview, types: &BTreeSet<&str>, has_waits: bool) -> Vec<String> {
    let name = queue.path.rsplit('.').next().unwrap_or_default();
    let held = |name: &str| {
        let amount = queue.allocated.custom().find(|&(own, _)| own == name).map_or(0, |(_, amount)| amount);
        let most = queue.effective_limit.by_type().find(|&(own, _)| own == name);
        format!("{amount}/{}", most.map_or("-".to_owned(), |(_, most)| most.to_string()))
    };
    let users: Vec<String> = queue.top_users().map(|(user, _)| printable(user)).collect();
    let cells = [
        "  ".repeat(queue.depth) + &printable(name),
        format!("{}/{}", queue.apps_running, queue.apps_pending),
        bar(queue.bar(Resource::memory_bytes)),
        queue.allocated.memory_mb().to_string(),
        queue.effective_limit.get("memory-mb").map_or("-".to_owned(), |most| most.to_string()),
        queue.pending.memory_mb().to_string(),
        format!(
            "{}/{}",
            cores(queue.allocated.millicores()),
            queue.effective_limit.get("millicores").map_or("-".to_owned(), cores)
        ),
    ];
    let cells = cells.into_iter().chain(types.iter().map(|name| held(name)));
    cells.chain(has_waits.then(|| waiting(queue))).chain([users.join(", ")]).collect()
}

/// Such as `2` or `0.5`.
fn cores(millicores: i64) -> String {
    (millicores as f64 / 1000.0).to_string()
}

/// The age of the oldest request, and whether the queue is starved.
fn waiting(queue: &QueueOverview) -> String {
    let words =
        queue.oldest_pending.map(span).into_iter().chain(queue.is_starved.then(|| "STARVED".to_owned()));
    words.collect::<Vec<_>>().join(" ")
}

/// To the second, such as `1h 5m 3s`.
pub(crate) fn span(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}

/// Any part above zero gets a cell, as long as there is room.
fn bar(fractions: [f64; 3]) -> String {
    let mut cells = Vec::new();
    for ((glyph, ..), fraction) in PARTS.into_iter().zip(fractions).filter(|&(_, fraction)| fraction > 0.0) {
        cells.extend(std::iter::repeat_n(glyph, (fraction * BAR_WIDTH as f64).round().max(1.0) as usize));
    }
    cells.resize(BAR_WIDTH, "·");
    cells.concat()
}

/// Colour comes last, so that it does not count in the widths of columns.
fn coloured(text: String) -> String {
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        return text;
    }
    PARTS.into_iter().fold(text, |text, (glyph, _, colour)| {
        let style = colour.on_default();
        text.replace(glyph, &format!("{style}{glyph}{style:#}"))
    })
}

/// A name must not be able to steer the terminal, or to pass for another.
pub(crate) fn printable(text: &str) -> String {
    let spell = |letter: char| {
        if letter.is_control() || is_invisible(letter) {
            letter.escape_default().to_string()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(spell).collect()
}

/// What breaks a line, turns its direction or takes no room. The two joiners are left out, since words need them.
fn is_invisible(letter: char) -> bool {
    matches!(
        letter,
        '\u{ad}'
            | '\u{61c}'
            | '\u{200b}'
            | '\u{200e}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}'
    )
}
