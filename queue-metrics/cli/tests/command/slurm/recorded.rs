//! Dumps of real clusters, against the totals of Slurm's own database and of Open XDMoD.

use std::fs;
use std::path::Path;
use std::process::Command;

use support::shared;

use super::{Bill, bill, figures};
use crate::COMMAND;

fn usage(file: &Path, zone: &str, options: &[&str]) -> (Option<i32>, Bill) {
    let mut command = Command::new(COMMAND);
    let output = command
        .args(["replay", "--format", "usage-csv", "--slurm"])
        .arg(file)
        .args(options)
        .env("TZ", zone)
        .output()
        .unwrap();
    (output.status.code(), bill(&String::from_utf8(output.stdout).unwrap()))
}

#[test]
#[ignore = "needs ../shared"]
fn both_recordings_of_slurm_give_its_own_totals() {
    for version in ["22.05", "26.05"] {
        let folder = shared(&format!("slurm/samples/{version}"));
        let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
        let window = read("window.txt");
        let end = jiff::Timestamp::from_second(window.split_whitespace().nth(1).unwrap().parse().unwrap())
            .unwrap()
            .to_string();
        let (status, clean) = usage(&folder.join("sacct.psv"), "UTC", &["--to", &end]);
        assert_eq!(status, Some(0));
        for row in read("expected.csv").lines().skip(1) {
            let [account, user, tres, seconds] = row.split(',').collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            // That version counts 13 seconds of a resized job twice.
            let twice = if (version, account) == ("26.05", "optics") {
                13.0 * if tres == "mem" { 1000.0 } else { 2.0 }
            } else {
                0.0
            };
            let [found] = figures(&clean, &format!("root.{account} {user}"), [tres]);
            // A millionth of a GB-hour is 3.7 MB-seconds.
            let rounding = if tres == "mem" { 2.0 } else { 0.0 };
            assert!(
                (found - (seconds.parse::<f64>().unwrap() - twice)).abs() <= rounding,
                "{version} {row}: {found}"
            );
        }

        let saved =
            |name: &str, zone: &str| usage(&folder.join("as-saved").join(name), zone.trim(), &["--to", &end]);
        let of = |bill: &Bill, columns: &[&str]| -> Vec<_> {
            bill.iter()
                .filter(|((_, column), _)| columns.contains(&&**column))
                .map(|(key, &it)| (key.clone(), it))
                .collect()
        };
        let (all, berlin) = (["cpu", "mem", "billing", "gres/gpu"], "CET-1");
        for (name, zone, columns) in [
            ("local-time.psv", berlin, &all[..]),
            ("clocks-go-back.psv", &read("as-saved/clocks-go-back.tz"), &all),
            ("comma.csv", berlin, &all),
            ("semicolon-units-g.txt", berlin, &["cpu", "gres/gpu"]),
            ("no-tres.psv", berlin, &["cpu"]),
        ] {
            let (status, bill) = saved(name, zone);
            assert_eq!((status, of(&bill, columns)), (Some(0), of(&clean, columns)), "{version} {name}");
        }
        for (name, status) in [
            ("all-fields.psv", 0),
            ("trailing-bar-with-steps.psv", 0),
            ("newline-in-name.psv", 0),
            ("default.txt", 1),
            ("fixed-width.txt", 1),
        ] {
            assert_eq!(saved(name, berlin).0, Some(status), "{version} {name}");
        }
        for name in ["assoc.psv", "as-saved/assoc-tree.psv", "as-saved/assoc-with-deleted.psv"] {
            let (_, bill) =
                usage(&folder.join("sacct.psv"), "UTC", &[folder.join(name).to_str().unwrap(), "--to", &end]);
            assert_eq!(
                figures(&bill, "root.physics.theory.strings", all),
                figures(&clean, "root.strings", all),
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_clusters_dump_gives_its_published_core_hours() {
    let (status, bill) = usage(&shared("slurm/public/xdmod-phillips-2016.psv.gz"), "UTC", &[]);
    let [apps, cpu] = figures(&bill, "root", ["apps", "cpu"]);
    assert_eq!((status, apps, format!("{:.4}", cpu / 3600.0).as_str()), (Some(0), 4285.0, "11767.9883"));
}
