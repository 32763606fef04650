//! The queue tree, for a person to read.

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use comfy_table::{CellAlignment, Table, presets};
use queue_metrics::{QueueOverview, QueueTree, Resource};

use crate::printable::printable;

const BAR_WIDTH: usize = 16;

/// The parts of a bar, in the order of [`QueueOverview::bar`].
const PARTS: [(&str, &str, AnsiColor); 3] = [
    ("█", "allocated", AnsiColor::Blue),
    ("▒", "reserved", AnsiColor::Magenta),
    ("░", "pending", AnsiColor::Yellow),
];

pub(crate) fn render(tree: &QueueTree, label: Option<&str>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header([
        "QUEUE",
        "RUN/WAIT",
        "MEMORY",
        "ALLOC MB",
        "LIMIT MB",
        "PEND MB",
        "VCORES",
        "TOP USERS",
    ]);
    table.add_rows(tree.overview().iter().map(row));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if matches!(index, 1 | 3..=6) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    let legend = PARTS.map(|(glyph, name, _)| format!("{glyph} {name}")).join("  ");
    let heading = label.map(|label| format!("== {} ==\n", printable(label))).unwrap_or_default();
    coloured(format!("{heading}{}\n{legend}\n\n", table.trim_fmt()))
}

fn row(queue: &QueueOverview) -> [String; 8] {
    let name = queue.path.rsplit('.').next().unwrap_or_default();
    let limit =
        |amount: i64| if (1..i64::MAX).contains(&amount) { amount.to_string() } else { "-".to_owned() };
    let users: Vec<String> = queue.top_users().map(|(user, _)| printable(user)).collect();
    [
        "  ".repeat(queue.depth) + &printable(name),
        format!("{}/{}", queue.apps_running, queue.apps_pending),
        bar(queue.bar(Resource::memory_bytes)),
        queue.allocated.memory_mb().to_string(),
        limit(queue.limit.memory_mb()),
        queue.pending.memory_mb().to_string(),
        format!("{}/{}", queue.allocated.vcores(), limit(queue.limit.vcores())),
        users.join(", "),
    ]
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
