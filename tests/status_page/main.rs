//! The status page, as its markup reads and as Chromium shows it.

mod answers;
mod apps;
mod figures;
mod finding;
mod history;
mod holders;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod screens;
mod site;
mod usage;

use queue_metrics::{Containers, GB, Resource};

/// Runs each function as two tests: on the markup alone, and in a browser.
macro_rules! in_markup_and_chromium {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::site::Reader;

            #[test]
            fn in_markup() {
                super::$name(Reader::Markup);
            }

            #[test]
            #[ignore = "needs chromium"]
            fn in_chromium() {
                super::$name(Reader::Chromium);
            }
        }
    )*};
}
use in_markup_and_chromium;

/// As many GB as virtual cores.
fn size(amount: i64) -> Resource {
    Resource::new(amount * GB, amount)
}

/// One container, which leaves pending alone.
fn one(size: Resource) -> Containers {
    Containers::each(1, size).leave_pending()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}
