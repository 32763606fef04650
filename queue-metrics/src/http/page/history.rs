//! The history of the cluster or of a queue, as charts and as their figures.

use std::fmt::Write;
use std::time::Duration;

use maud::{Markup, html};

use super::address::{Address, Contents, Section};
use super::words;
use crate::figures::{Chart, Levels, Point, Span};
use crate::model::{MEMORY_BYTES, MILLICORES, Moment};

/// A chart's height, in its own units. Its width is its number of steps.
const HEIGHT: f64 = 1000.0;

/// A limit of over so many times all else is named and not drawn, since it would flatten the rest.
const FAR_LIMIT: f64 = 5.0;

/// From the smallest up, each with how much of the finest unit it is.
type Units = &'static [(&'static str, f64)];

const BYTES: Units = &[("MB", MB), ("GB", MB * 1024.0), ("TB", MB * MB), ("PB", MB * MB * 1024.0)];
const MB: f64 = 1024.0 * 1024.0;
const SECONDS: Units = &[("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];

pub(super) fn span_key(span: Span) -> &'static str {
    match span {
        Span::Hour => "hour",
        Span::Day => "day",
        Span::Week => "week",
        Span::Month => "month",
    }
}

/// Nothing on an overview, until there is more than the present to draw.
pub(super) fn render(Contents { address, report }: &Contents<'_>, chart: &Chart) -> Markup {
    let is_alone = address.view.is_some();
    if !is_alone && known(chart).count() < 2 {
        return html! {};
    }
    let own_view = address.section(Section::History);
    let wait = |point: &Point| point.longest_wait.as_secs_f64();
    html! {
        section #history {
            div.heading {
                h2 { "History" }
                p.views {
                    @for span in Span::ALL {
                        a href=(Address { span: Some(span), ..own_view.clone() }.href())
                            aria-current=[(span == chart.span).then_some("true")] { "Last " (span_key(span)) } " "
                    }
                }
            }
            @if known(chart).next().is_none() { p.quiet { "Nothing is known of this time." } } @else {
                div.charts.alone[is_alone] {
                    @for (index, kind) in chart.types.iter().enumerate() {
                        figure data-key=(kind) {
                            (resource_chart(chart, index, kind))
                            @if is_alone { (resource_figures(chart, index, kind)) }
                        }
                    }
                    @if report.options.timing {
                        figure {
                            figcaption { "Longest wait" }
                            (plot(chart, "Longest wait", SECONDS, peak(chart, wait), &[("pending area", &wait)]))
                            @if is_alone { (figures(chart, ["Longest wait"], |point| [words::span(point.longest_wait)])) }
                        }
                    }
                }
                (legend(chart.span))
            }
        }
    }
}

fn known(chart: &Chart) -> impl Iterator<Item = &Point> {
    chart.points.iter().filter_map(|(_, point)| point.as_ref())
}

fn peak(chart: &Chart, value: impl Fn(&Point) -> f64) -> f64 {
    known(chart).map(value).filter(|value| value.is_finite()).fold(0.0, f64::max)
}

fn resource_chart(chart: &Chart, index: usize, kind: &str) -> Markup {
    let of = |part: fn(Levels) -> f32| move |point: &Point| f64::from(part(point.levels[index]));
    let (allocated, wanted) = (of(|it| it.allocated), of(|it| it.allocated + it.pending));
    let (guaranteed, limit) = (of(|it| it.guaranteed), of(|it| it.limit));
    let (used, most) = (peak(chart, wanted).max(peak(chart, guaranteed)), peak(chart, limit));
    let is_far = used > 0.0 && most > used * FAR_LIMIT;
    let units: Units = match kind {
        MEMORY_BYTES => BYTES,
        MILLICORES => &[("cores", 1000.0)],
        _ => &[("", 1.0)],
    };
    let title = words::type_title(kind);
    let lines: [Line<'_>; 4] = [
        ("pending area", &wanted),
        ("allocated area", &allocated),
        ("due line", &guaranteed),
        ("limit line", &limit),
    ];
    html! {
        figcaption {
            (words::name(title))
            @if is_far { " " span.detail { "The limit, " (words::amount(kind, most as i64)) ", is above the chart." } }
        }
        (plot(chart, title, units, if is_far { used } else { used.max(most) }, &lines))
    }
}

type Line<'a> = (&'a str, &'a dyn Fn(&Point) -> f64);

/// Only the drawing stretches, so its axes have the page's own type at any width.
fn plot(chart: &Chart, title: &str, units: Units, peak: f64, lines: &[Line<'_>]) -> Markup {
    let (unit, size) = units.iter().rev().copied().find(|&(_, size)| peak >= 2.0 * size).unwrap_or(units[0]);
    let top = round_up(peak / size);
    let y = |value: f64| {
        Some((HEIGHT * (1.0 - value.max(0.0) / size / top)).round())
            .filter(|y| value.is_finite() && *y >= 0.0)
    };
    let width = chart.points.len();
    let unknown = chart.points.iter().map(|(_, point)| point.is_none().then_some(0.0));
    html! {
        div.plot {
            div.amounts { @for part in [1.0, 0.5, 0.0] { span.amount { (words::rounded(top * part)) " " (unit) } } }
            svg.drawing viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (title) " in the last " (span_key(chart.span)) } {
                path.unknown d=(outline(unknown, true)) {}
                path.grid.line d={ "M0 0H" (width) "M0 " (HEIGHT / 2.0) "H" (width) "M0 " (HEIGHT) "H" (width) } {}
                @for (class, value) in lines {
                    @let heights = chart.points.iter().map(|(_, point)| y(value(point.as_ref()?)));
                    path class=(class) d=(outline(heights, class.ends_with("area"))) {}
                }
            }
            span { "UTC" }
            svg.times { @for (at, label) in time_ticks(chart) { text x=(format!("{at:.1}%")) y="13" { (label) } } }
        }
    }
}

/// The next number whose half is round too.
fn round_up(number: f64) -> f64 {
    let power = 10_f64.powf(number.max(1.0).log10().floor());
    let round = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].map(|digits| digits * power);
    round.into_iter().find(|&top| top >= number.max(2.0)).unwrap_or(number)
}

/// A path of level steps, which breaks off where there is no height.
fn outline(heights: impl Iterator<Item = Option<f64>>, is_area: bool) -> String {
    let (mut path, mut last) = (String::new(), None);
    for (x, height) in heights.chain([None]).enumerate() {
        _ = match (std::mem::replace(&mut last, height), height) {
            (before, now) if before == now => Ok(()),
            (None, Some(y)) if is_area => write!(path, "M{x} {HEIGHT}V{y}"),
            (None, Some(y)) => write!(path, "M{x} {y}"),
            (_, Some(y)) => write!(path, "H{x}V{y}"),
            (_, None) if is_area => write!(path, "H{x}V{HEIGHT}Z"),
            (_, None) => write!(path, "H{x}"),
        };
    }
    path
}

/// Each with its place in percent of the width.
fn time_ticks(chart: &Chart) -> impl Iterator<Item = (f64, String)> {
    // The part of a whole date that a tick shows.
    let (minutes, part) = match chart.span {
        Span::Hour => (15, 11..16),
        Span::Day => (6 * 60, 11..16),
        Span::Week => (2 * 24 * 60, 5..10),
        Span::Month => (7 * 24 * 60, 5..10),
    };
    chart.points.iter().enumerate().filter_map(move |(index, (start, _))| {
        let at = index as f64 / chart.points.len() as f64 * 100.0;
        let is_tick =
            start.stretch(Duration::from_secs(minutes * 60)).start == *start && (6.0..95.0).contains(&at);
        Some((at, date(is_tick.then_some(*start)?)?.get(part.clone())?.to_owned()))
    })
}

/// `None` before the epoch, which a log that counts from its own start can look back to.
fn date(moment: Moment) -> Option<String> {
    words::date(moment.date()).filter(|_| moment >= Moment::default())
}

fn resource_figures(chart: &Chart, index: usize, kind: &str) -> Markup {
    figures(chart, ["Allocated", "Pending", "Guarantee", "Limit"], |point| {
        let Levels { allocated, pending, guaranteed, limit } = point.levels[index];
        [allocated, pending, guaranteed, limit].map(|mean| match kind {
            _ if mean.is_nan() => "not known".to_owned(),
            _ if mean.is_infinite() => "none".to_owned(),
            MEMORY_BYTES | MILLICORES => words::amount(kind, mean.round() as i64),
            _ => words::rounded(mean.into()).to_string(),
        })
    })
}

/// Newest first. Steps in a row that have the same figures share a line.
fn figures<const N: usize>(
    chart: &Chart,
    titles: [&str; N],
    cells: impl Fn(&Point) -> [String; N],
) -> Markup {
    let mut rows: Vec<_> =
        chart.points.iter().map(|(start, point)| (*start, point.as_ref().map(&cells))).collect();
    rows.retain(|(start, _)| *start >= Moment::default());
    rows.dedup_by(|later, earlier| later.1 == earlier.1);
    html! {
        details {
            summary { "Figures" }
            table {
                thead { tr { th { "From" } @for title in titles { th { (title) } } } }
                tbody {
                    @for (start, cells) in rows.iter().rev() {
                        tr data-key=(start.millis()) {
                            th scope="row" { span.amount { (date(*start).unwrap_or_default()) } }
                            @for (title, cell) in titles.iter().zip(cells.iter().flatten()) {
                                td.figure data-title=(title) { (cell) }
                            }
                            @if cells.is_none() { td.quiet colspan=(N) { "not known" } }
                        }
                    }
                }
            }
        }
    }
}

fn legend(span: Span) -> Markup {
    let areas = [("allocated", "allocated"), ("pending", "pending"), ("unknown", "not known")];
    html! {
        p.legend.notes.quiet {
            @for (class, meaning) in areas {
                span { svg aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } (meaning) } " "
            }
            @for (class, meaning) in [("due line", "guarantee"), ("limit line", "limit")] {
                span { svg aria-hidden="true" { path class=(class) d="M0 5H9" {} } (meaning) } " "
            }
            span { "Amounts are means over " (words::span(span.step())) ", in all partitions together." }
        }
    }
}
