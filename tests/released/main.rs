//! The programs that the docs of commit 5451e9a show. They must keep compiling and passing.
//!
//! **Never edit these files, except for a break that the changelog lists under "Upgrading".** Then make exactly the
//! change that it tells users to make.
//!
//! Each example is as its page had it, with the `main` that rustdoc would add, and laid out by rustfmt. Only the test
//! `runs` after it is new. All are in one binary, so that they are linked once.

// As in a documentation test. A later clippy must not ask for an edit either.
#![allow(unused, clippy::all)]

/// The README and `docs/`, with a file for each page.
mod pages {
    mod apps_and_nodes;
    mod bridges;
    mod configuration;
    mod guide;
    mod http;
    mod jmx_exporter;
    mod otlp;
    mod queue_files;
    mod queue_metrics;
    mod readme;
}

/// The two `examples` folders.
mod examples {
    /// Lets `custom_sink` find the copy of its properties file.
    macro_rules! env {
        ("CARGO_MANIFEST_DIR") => {
            concat!(std::env!("CARGO_MANIFEST_DIR"), "/released")
        };
    }

    mod axum;
    mod custom_sink;
    mod scheduler;
    mod service;
}

/// The libraries' own documentation. A module is named after the file that had the example.
mod rustdoc {
    mod metrics2;
    mod queue_metrics;
}

mod names;

use std::process::Command;

/// Runs the test `runs` of `module` alone in a new process, for a program that installs the one global recorder.
fn in_a_process_of_its_own(module: &str, program: fn()) {
    const IS_ALONE: &str = "RELEASED_PROGRAM_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_some() {
        return program();
    }
    let test = format!("{}::runs", module.strip_prefix("released::").unwrap());
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &test])
        .env(IS_ALONE, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}
