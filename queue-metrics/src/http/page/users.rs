//! The users of a queue and all below it.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::address::Section;
use super::contents::Contents;
use super::table::{Table, TableRow};
use super::words;
use crate::figures::{Figures, Holding, Usage};

pub(super) fn users_table(contents: &Contents<'_>) -> Markup {
    if !contents.report.options.user_metrics {
        return user_metrics_hint();
    }
    let table = Table {
        section: Section::Users,
        titles: ("User", ["Apps", "Holds", "Reserved", "Waits for"]),
        if_empty: html! { "No user has been seen here." },
    };
    table.render(contents.address, &contents.report.ranked_users, |user| {
        let partitions = by_partition(contents, user);
        let apps = partitions.get("").map(|figures| figures.activity().apps.clone()).unwrap_or_default();
        let cell = |part: fn(&Usage) -> &Holding| {
            let held = partitions.iter().map(|(label, figures)| (label, &part(&figures.usage).resource));
            html! {
                @for (label, resource) in held.filter(|(_, resource)| !resource.is_zero()) {
                    p { (words::resource(resource)) @if !label.is_empty() { " " (words::partition(label)) } }
                }
            }
        };
        TableRow {
            key: user.to_string(),
            head: words::link(&contents.address.of_user(user), user),
            cells: [
                words::app_counts(&apps),
                cell(|usage| &usage.allocated),
                cell(|usage| &usage.reserved),
                cell(|usage| &usage.pending),
            ],
        }
    })
}

fn by_partition<'a>(contents: &'a Contents<'_>, name: &str) -> BTreeMap<&'a str, Figures> {
    let mut sums: BTreeMap<&str, Figures> = BTreeMap::new();
    let users = contents.heads().flat_map(|(_, queue)| &queue.users);
    for row in users.filter(|user| *user.name == *name).flat_map(|user| user.rows.iter()) {
        sums.entry(&row.partition).or_default().add_rolling(&row.figures);
    }
    sums
}

fn user_metrics_hint() -> Markup {
    html! {
        section id=(Section::Users.key()) {
            h2 { (Section::Users.title()) }
            p.quiet {
                "User metrics are off. To see what each user holds, build the tree with "
                code { "user_metrics(true)" } ", or set "
                code { "yarn.scheduler.capacity.user-metrics.enable" } " to true in yarn-site.xml."
            }
        }
    }
}
