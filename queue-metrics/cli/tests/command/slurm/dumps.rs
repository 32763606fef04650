//! Saved dumps, each of which shows one of Slurm's traps.

use std::io::Write;
use std::process::Command;

use support::as_people_save;
use support::process::Serving;

use super::{Bill, bill, figures};
use crate::COMMAND;
use crate::replay::run;

const HEADER: &str = "JobID|Account|User|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|Suspended|ReqTRES|AllocTRES|JobName";

/// 2026-03-02T00:00:00Z
const MIDNIGHT: u64 = 1_772_409_600;

const ACCOUNTS: &str = "Cluster|Account|User|ParentName|Share|GrpTRES|GrpJobs
x|root|||1||
x|Earth||root|3|cpu=20,gres/gpu=0|5
x|geo.sea||earth|1||
x|geo.sea|ida||1||
";

/// Each job is `id account user state submit eligible start end suspended cpus`, and its times are seconds after
/// midnight. An end such as `+50` is the time used by a job that goes on. Each CPU comes with 100 MB.
fn dump(jobs: &str) -> String {
    let row = |job: &str| {
        let [id, account, user, state, submit, eligible, start, end, suspended, cpus] =
            job.split_whitespace().collect::<Vec<_>>()[..]
        else {
            panic!("{job}")
        };
        let number = |text: &str| text.parse::<u64>().unwrap_or(0);
        let elapsed = if end.starts_with('+') || start == "-" {
            number(end) * u64::from(start != "-")
        } else {
            number(end) - number(start) - number(suspended)
        };
        let [submit, eligible, start, end] = [submit, eligible, start, end].map(|it| {
            if it.starts_with(['-', '+']) {
                "Unknown".to_owned()
            } else {
                (MIDNIGHT + number(it)).to_string()
            }
        });
        let tres = format!("cpu={cpus},mem={}M", 100 * number(cpus));
        let given = if start == "Unknown" { "" } else { &tres };
        format!(
            "{id}|{account}|{user}|main|{state}|{submit}|{eligible}|{start}|{end}|{elapsed}|{suspended}|{tres}|{given}|job\n"
        )
    };
    format!("{HEADER}\n{}", jobs.split(';').map(row).collect::<String>())
}

fn usage(options: &str, files: &[&[u8]]) -> (i32, String, String) {
    let names = ["a", "b", "c"];
    let files: Vec<_> = names.into_iter().zip(files.iter().copied()).collect();
    run(&format!("replay --slurm {} --format usage-csv{options}", names[..files.len()].join(" ")), &files)
}

#[track_caller]
fn billed(options: &str, files: &[&str]) -> Bill {
    let (status, csv, messages) = usage(options, &files.iter().map(|it| it.as_bytes()).collect::<Vec<_>>());
    assert_eq!((status, messages.as_str()), (0, ""));
    bill(&csv)
}

#[track_caller]
fn apps_and_cpu(jobs: &str) -> [f64; 2] {
    figures(&billed("", &[&dump(jobs)]), "root", ["apps", "cpu"])
}

#[test]
fn a_step_repeats_its_job() {
    let job = "a ida COMPLETED 0 0 10 110 0 2";
    assert_eq!(apps_and_cpu(&format!("8 {job}; 8.batch {job}; 8.0 {job}; 9_1.extern {job}")), [1.0, 200.0]);
}

#[test]
fn a_requeued_job_is_one_app_with_all_its_runs() {
    for (state, again) in [("REQUEUED", 100), ("NODE_FAIL", 160), ("PREEMPTED", 101), ("COMPLETED", 100)] {
        let jobs = format!("4 a ida {state} 0 0 0 100 0 2; 4 a ida COMPLETED {again} 200 300 400 0 3");
        let bill = billed("", &[&dump(&jobs)]);
        assert_eq!(
            figures(&bill, "root", ["apps", "cpu", "mean_container_wait_seconds"]),
            [1.0, 500.0, 50.0],
            "{state}"
        );
    }
}

#[test]
fn an_id_that_is_used_again_is_another_job() {
    let jobs = "4 a ida COMPLETED 0 0 0 100 0 2; 4 a ida FAILED 900 900 900 910 0 3; 4 b joe COMPLETED 950 950 950 951 0 1";
    let bill = billed(" --by app", &[&dump(jobs)]);
    for (app, cpu) in [("4", 200.0), ("4@2026-03-02T00:15:00", 30.0), ("4@2026-03-02T00:15:50", 1.0)] {
        assert_eq!(figures(&bill, app, ["apps", "cpu"]), [1.0, cpu]);
    }
}

#[test]
fn a_resize_counts_no_second_twice() {
    for start in [0, 40] {
        assert_eq!(
            apps_and_cpu(&format!("3 a ida RESIZING 0 0 0 40 0 6; 3 a ida COMPLETED 40 40 {start} 100 0 2")),
            [1.0, 360.0]
        );
    }
}

#[test]
fn a_suspended_job_keeps_all_but_its_cpus() {
    for job in ["COMPLETED 0 0 0 100 30", "SUSPENDED 0 0 0 +70 30", "RUNNING 0 0 0 +70 30"] {
        let file = dump(&format!("5 a ida {job} 2"));
        // The CSV gives memory to within 2 MB-seconds.
        let [cpu, memory] = figures(&billed("", &[&file]), "root", ["cpu", "mem"]);
        assert_eq!((cpu, (memory / 10.0).round()), (140.0, 2000.0), "{job}");
        let (_, document, _) = run("replay --slurm a --format cluster-json", &[("a", file.as_bytes())]);
        let cores = if job.starts_with("RUNNING") { 2 } else { 0 };
        assert!(document.contains(&format!("\"allocatedVirtualCores\":{cores},")), "{job}: {document}");
    }
}

#[test]
fn a_job_waits_from_when_it_is_eligible() {
    let jobs = "1 a ida COMPLETED 0 500 600 700 0 1; 2 a ida PENDING 0 - - - 0 4; 3 a ida PENDING 0 640 - - 0 8; \
                4 a ida CANCELLED 0 0 - 50 0 1; 5 a ida CANCELLED 0 0 50 50 0 1; 6 a ida PENDING 0 9000 - - 0 2";
    assert_eq!(
        figures(&billed("", &[&dump(jobs)]), "root", ["apps", "cpu", "mean_app_wait_seconds"]),
        [6.0, 100.0, 100.0]
    );
    let (_, jmx, _) = run("replay --slurm a --format jmx", &[("a", dump(jobs).as_bytes())]);
    let beans = serde_json::from_str::<serde_json::Value>(&jmx).unwrap()["beans"].take();
    let root = beans
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"].as_str().unwrap().ends_with("=QueueMetrics,q0=root"))
        .unwrap();
    let found = ["AppsPending", "PendingVCores", "OldestPendingSeconds", "AppsKilled", "AppsCompleted"]
        .map(|it| root[it].as_i64().unwrap());
    assert_eq!(found, [1, 8, 60, 2, 1]);
}

#[test]
fn each_task_of_an_array_and_each_part_of_a_job_counts() {
    let jobs = "41_[3-20%2] a ida PENDING 0 0 - - 0 1; 42_[5-30:5,77] a ida CANCELLED 0 0 - 9 0 1; \
                41_1 a ida COMPLETED 0 0 0 10 0 1; 27+0 a ida COMPLETED 0 0 0 10 0 2; 27+1 a ida COMPLETED 0 0 0 10 0 4";
    assert_eq!(apps_and_cpu(jobs), [28.0, 70.0]);
    let (status, _, messages) = usage("", &[dump("1_[0-4000000000] a ida PENDING 0 0 - - 0 1").as_bytes()]);
    assert!(status == 1 && messages.contains("at most 4000001 tasks"), "{messages}");
}

#[test]
fn dumps_may_overlap_and_come_in_any_order() {
    let earlier = dump(
        "1 a ida RUNNING 0 0 0 +50 0 2; 2_[1-2] a ida PENDING 10 10 - - 0 1; 3 a ida COMPLETED 20 20 20 30 0 1",
    );
    let later = dump(
        "1 a ida COMPLETED 0 0 0 500 0 2; 2_1 a ida COMPLETED 10 10 60 70 0 1; 2_2 a ida FAILED 10 10 70 80 0 1",
    );
    let whole = billed("", &[&earlier, &later]);
    assert_eq!(figures(&whole, "root", ["apps", "cpu"]), [4.0, 1030.0]);
    assert_eq!(billed("", &[&later, &earlier, &later]), whole);
    assert_eq!(billed("", &[&format!("{later}{earlier}")]), whole);
}

#[test]
fn the_newest_row_of_a_job_counts_among_dumps_under_one_header() {
    for earlier in ["PENDING 0 0 - - 0", "SUSPENDED 0 0 10 +5 20"] {
        let rows = [format!("1 a ida {earlier} 2"), "1 a ida RUNNING 0 0 10 +70 20 2".to_owned()];
        assert_eq!(apps_and_cpu(&rows.join(";")), [1.0, 140.0], "{earlier}");
    }
}

#[test]
fn the_parts_of_a_job_in_truncated_dumps_are_one_run() {
    for first in ["RUNNING 0 0 10 +90", "COMPLETED 0 0 10 100"] {
        for second in ["COMPLETED 0 0 100 160", "RUNNING 0 0 100 +60", "COMPLETED 0 0 50 160"] {
            let [first, second] = [first, second].map(|part| dump(&format!("1 a ida {part} 0 2")));
            for files in [[&*first, &*second], [&*second, &*first]] {
                assert_eq!(figures(&billed("", &files), "root", ["apps", "cpu"]), [1.0, 300.0], "{files:?}");
            }
        }
    }
}

#[test]
fn a_job_that_no_later_dump_has_is_not_charged_on() {
    let files = [dump("1 a ida RUNNING 0 0 0 +50 0 2"), dump("7 a ida COMPLETED 9000 9000 9000 9001 0 1")];
    let (status, csv, messages) = usage("", &files.each_ref().map(|it| it.as_bytes()));
    assert_eq!((status, figures(&bill(&csv), "root", ["cpu"])), (0, [101.0]));
    assert!(messages.contains("charged only up to its time: 1"), "{messages}");
    assert_eq!(usage("", &[files.concat().as_bytes()]), (status, csv, messages));
}

#[test]
fn accounts_are_queues_and_one_that_is_not_listed_stands_below_root() {
    let jobs = dump(
        "1 Geo.Sea ida RUNNING 0 0 0 +10 0 2; 2 gone ida COMPLETED 0 0 0 10 0 1; 3 earth joe COMPLETED 0 0 0 10 0 4",
    );
    let indented =
        "Account|User|Share|GrpTRES|\nroot||1||\n earth||3|cpu=20|\n  geo.sea||1||\n   geo.sea|ida|1||\n";
    for accounts in [ACCOUNTS, indented] {
        let bill = billed("", &[accounts, &jobs]);
        for (queue, cpu) in [("root.earth", 60.0), ("root.earth.geo_dot_sea ida", 20.0), ("root.gone", 10.0)]
        {
            assert_eq!(figures(&bill, queue, ["cpu"]), [cpu]);
        }
        let (_, table, _) = run("replay --slurm a b", &[("a", jobs.as_bytes()), ("b", accounts.as_bytes())]);
        assert!(table.lines().any(|row| row.contains("geo_dot_sea") && row.contains(" 2/20 ")), "{table}");
    }
}

#[test]
fn tres_keep_their_names_and_the_bill_knows_the_partition() {
    let jobs = "JobID|Account|User|Partition|State|Submit|Eligible|Start|End|Elapsed|AllocTRES
1|a|ida|gpu|COMPLETED|1772409600|1772409600|1772409600|1772499600|1-01:00:00|billing=1.50K,cpu=4,energy=900,gres/gpu:a100=2,gres/gpu=2,mem=62.50G
2|a|ida|cpu,gpu|PENDING|1772409600|1772409600|Unknown|Unknown|00:00:00|";
    let bill = billed(" --by partition --to 2026-03-02T00:00:10Z", &[jobs]);
    assert_eq!(
        figures(&bill, "gpu", ["apps", "billing", "gres/gpu", "gres/gpu:a100", "mem"]),
        [1.0, 15_360.0, 20.0, 20.0, 640_000.0]
    );
    assert_eq!(figures(&bill, "cpu,gpu", ["apps", "cpu"]), [1.0, 0.0]);
    assert!(!bill.keys().any(|(_, column)| column == "energy"));
}

/// The bill and the messages for dumps of 25 October 2026, on which Central Europe had two hours from 02:00.
fn billed_when_the_clocks_go_back(options: &[&str], dumps: &[&str]) -> (Bill, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let header = "JobID|Account|User|State|Submit|Eligible|Start|End|Elapsed|AllocTRES";
    let text: String = dumps.iter().map(|rows| format!("{header}\n{rows}\n")).collect();
    std::fs::write(&file, text.replace('@', "2026-10-25T")).unwrap();
    let mut command = Command::new(COMMAND);
    command.args(["replay", "--format", "usage-csv"]).args(options).arg("--slurm").arg(file.path());
    let output = command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").output().unwrap();
    (bill(&String::from_utf8_lossy(&output.stdout)), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn local_times_are_settled_by_elapsed_when_the_clocks_go_back() {
    let rows = "1|a|ida|COMPLETED|@02:50:00|@02:50:00|@02:50:00|@02:10:00|00:20:00|cpu=1
2|a|ida|COMPLETED|@02:20:00|@02:20:00|@02:20:00|@02:21:00|00:01:00|cpu=100";
    let (bill, _) = billed_when_the_clocks_go_back(&["--from", "2026-10-25T01:00Z"], &[rows]);
    assert_eq!(figures(&bill, "root", ["cpu"]), [6600.0]);

    let running = "1|a|ida|RUNNING|@00:00:00|@00:00:00|@02:30:00|Unknown|10:00:00|cpu=1
2|a|ida|RUNNING|@00:00:00|@00:00:00|@04:30:00|Unknown|08:00:00|cpu=1";
    assert_eq!(figures(&billed_when_the_clocks_go_back(&[], &[running]).0, "root", ["cpu"]), [18.0 * 3600.0]);
}

#[test]
fn a_job_from_the_hour_that_comes_twice_is_the_same_in_each_dump() {
    let earlier = "1|a|ida|COMPLETED|@02:50:00|@02:50:00|@02:50:00|@02:51:00|00:01:00|cpu=1
7|a|ida|RUNNING|@02:20:00|@02:20:00|@02:30:00|Unknown|01:00:00|cpu=1";
    let later = "7|a|ida|COMPLETED|@02:20:00|@02:20:00|@02:30:00|@04:30:00|02:00:00|cpu=1";
    let (bill, messages) = billed_when_the_clocks_go_back(&[], &[earlier, later]);
    assert_eq!((figures(&bill, "root", ["apps", "cpu"]), &*messages), ([2.0, 7260.0], ""));
}

#[test]
fn the_hour_that_comes_twice_leaves_other_times_alone() {
    let requeued = "1|a|ida|REQUEUED|@01:30:00|@01:30:00|@01:30:00|@02:30:00|01:00:00|cpu=1
1|a|ida|COMPLETED|@02:30:00|@02:30:00|@02:30:00|@04:30:00|03:00:00|cpu=1";
    assert_eq!(figures(&billed_when_the_clocks_go_back(&[], &[requeued]).0, "root", ["cpu"]), [4.0 * 3600.0]);

    let suspended = "1|a|ida|SUSPENDED|@02:10:00|@02:10:00|@02:10:00|Unknown|00:10:00|cpu=1
2|a|ida|RUNNING|@04:00:00|@04:00:00|@04:00:00|Unknown|02:00:00|cpu=1";
    let (bill, _) = billed_when_the_clocks_go_back(&[], &[suspended]);
    assert_eq!(figures(&bill, "root", ["mean_app_wait_seconds"]), [0.0]);
}

#[test]
fn a_resize_in_the_hour_that_comes_twice_is_ambiguous() {
    let rows = "1|a|ida|RESIZING|@00:00:00|@00:00:00|@02:30:00|@02:40:00|00:10:00|cpu=1
1|a|ida|COMPLETED|@02:40:00|@02:40:00|@02:30:00|@03:30:00|01:00:00|cpu=1";
    let (_, messages) = billed_when_the_clocks_go_back(&[], &[rows]);
    assert!(messages.contains("resized in an hour that came twice"), "{messages}");
}

#[test]
fn a_dump_as_people_save_it_gives_the_same_bill() {
    let clean = dump(
        "1 a ida COMPLETED 0 0 5 100 0 2; 2_[1,5] b joe PENDING 0 0 - - 0 1; 3 b joe FAILED 0 0 0 10 0 4",
    );
    let each_line =
        |change: &dyn Fn(&str) -> String| clean.lines().map(|line| change(line) + "\n").collect::<String>();
    let name_first =
        each_line(&|line| line.rsplit_once('|').map(|(rest, name)| format!("{name}|{rest}")).unwrap());
    let padded = each_line(&|line| line.split('|').map(|field| format!("{field:>20} ")).collect());
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(clean.as_bytes()).unwrap();
    let texts = [
        ("a title", format!("Jobs of March, by account\n\n{clean}")),
        ("a last bar", each_line(&|line| format!("{line}|"))),
        ("a header in capitals", clean.replace(HEADER, &HEADER.to_uppercase())),
        ("commas", clean.replace('|', ",").replace("job\n", "a, b\n")),
        ("carriage returns", clean.replace('\n', "\r")),
        ("tabs", clean.replace('|', "\t")),
        ("quotes", each_line(&|line| format!("\"{}\"", line.replace('|', "\",\"")))),
        ("a bar and a newline in a last name", clean.replace("job\n", "a|b\nc | d\n")),
        ("the same in a first name", name_first.replace("job|", "a\nb|c|")),
        (
            "fixed widths",
            padded.replacen('\n', &format!("\n{}\n", format!("{} ", "-".repeat(20)).repeat(14)), 1),
        ),
        ("dates", clean.replace(&MIDNIGHT.to_string(), "2026-03-02 01:00:00+01:00")),
    ];
    let expected = usage("", &[clean.as_bytes()]);
    assert_eq!((expected.0, figures(&bill(&expected.1), "root", ["apps", "cpu"])), (0, [4.0, 230.0]));
    for (way, bytes) in as_people_save(&clean).into_iter().chain(texts.map(|(way, text)| (way, text.into())))
    {
        assert_eq!(usage("", &[&bytes]), expected, "{way}");
    }
    assert_eq!(
        run("replay --format usage-csv --slurm a.gz", &[("a.gz", &packed.finish().unwrap())]),
        expected
    );
}

#[test]
fn a_dump_that_holds_less_is_billed_as_it_stands_with_the_cause() {
    let clean = dump("1 a ida COMPLETED 0 0 0 100 0 2; 2 a ida COMPLETED 0 0 0 0 0 1");
    let old = |memory| {
        format!(
            "User|Account|JobID|Start|End|NCPUS|NNodes|ReqMem\nida|a|1|1772409600|1772409700|4|2|{memory}"
        )
    };
    for (file, cause, megabytes) in [
        (clean.replace("200M", "0.20G"), "rounded", 204.8),
        (
            "JobID|Account|User|Start|End|AllocTRES\n1|a|ida|1772409600|1772409700|cpu=1,mem=20".into(),
            "may be cut",
            20.0,
        ),
        ("JobID|Account|User|Start|End|AllocTRES\n1|a|ida|1772409600|1772409700|".into(), "may be cut", 0.0),
        (dump("1 a ida RUNNING 0 0 0 +100 0 2").replace("ElapsedRaw", "Other"), "lacks Elapsed", 0.0),
        (clean.replace("|End|", "|Other|").replace("Suspended", "Other"), "lacks End and Suspended", 200.0),
        (old("100Mc"), "lacks AllocTRES", 400.0),
        (old("1Gn"), "lacks State", 2048.0),
        (old("2147486648Mn"), "lacks Submit", 12_000.0),
        (clean.replace("\n2|", "\n2_[1,2,3...]|"), "cut short", 200.0),
        (
            dump("1 a ida COMPLETED 50 50 50 150 0 2; 2 a ida COMPLETED 0 0 0 0 0 1"),
            "without --duplicates",
            200.0,
        ),
    ] {
        let (status, csv, messages) = usage("", &[file.as_bytes()]);
        assert!(
            status == 0 && messages.contains(cause) && messages.contains("sacct --allusers"),
            "{cause}: {messages}"
        );
        let [found] = figures(&bill(&csv), "root", ["mem"]);
        assert!((found - 100.0 * megabytes).abs() <= 2.0, "{cause}: {found}");
    }
}

#[test]
fn a_dump_that_cannot_give_a_bill_is_refused_with_the_command_that_would() {
    let cut = "JobID User Account      Start        End AllocTRES\n----- ---- ------- ---------- ---------- ---------\n    \
               1  ida       a 1772409600 1772409700 cpu=4,me+\n";
    let jobs = dump("1 a ida COMPLETED 0 0 0 100 0 2");
    for (files, cause, command) in [
        (
            vec!["JobID|JobName|Account|AllocCPUS|State\n1|x|a|1|FAILED"],
            "lacks the columns User, Start, End",
            "sacct ",
        ),
        (vec![cut], "AllocTRES is cut short", "sacct "),
        (vec![jobs.split_once('\n').unwrap().1], "no header", "sacct "),
        (vec![&jobs, "Account|User|Share\nroot||1\nearth||1"], "ParentName", "sacctmgr "),
        (vec![&jobs.replace("\n1|", "\n1.0|")], "that of a step", "sacct "),
        (vec![ACCOUNTS], "none of the files is a dump of jobs", "sacct "),
        (vec![&jobs, &jobs.replace("JobID", "JobIDRaw")], "count twice", "sacct "),
        (vec!["JOBID|STATE|TRES_ALLOC\n"], "from squeue", "sacct "),
        (vec![&format!("{HEADER}{}\n", "|x".repeat(987))], "more than 1000 columns", "sacct "),
    ] {
        let (status, csv, messages) = usage("", &files.iter().map(|it| it.as_bytes()).collect::<Vec<_>>());
        assert!(
            status == 1 && csv.is_empty() && messages.contains(cause) && messages.contains(command),
            "{cause}: {messages}"
        );
    }
}

#[test]
fn one_bad_row_costs_one_row() {
    let file = dump(
        "1 a ida COMPLETED 0 0 0 100 0 2; 2 a ida SLEEPY 0 0 0 100 0 2; 3 a ida COMPLETED 0 0 0 100 0 1",
    );
    let (status, csv, messages) = usage("", &[format!("{file}4|a|ida|main|COMP").as_bytes()]);
    assert_eq!((status, figures(&bill(&csv), "root", ["cpu"])), (1, [300.0]));
    assert!(
        messages.contains("a:3: State is `SLEEPY`") && messages.contains("a:5: it has 5 fields"),
        "{messages}"
    );
}

#[test]
fn a_row_that_no_event_can_carry_costs_only_itself() {
    let rows = format!(
        "1 a {} COMPLETED 0 0 0 100 0 2; 2 a ida COMPLETED 90 90 10 20 0 1; 3 a ida COMPLETED 50 50 50 150 0 1",
        "x".repeat(2000)
    );
    let (status, csv, messages) = usage("", &[dump(&rows).as_bytes()]);
    assert_eq!((status, figures(&bill(&csv), "root", ["apps", "cpu"])), (1, [2.0, 100.0]));
    assert!(messages.contains("longer than 1024 bytes"), "{messages}");
}

#[test]
fn the_jobs_of_two_clusters_stay_apart() {
    let of = |cluster: &str| {
        dump("1 a ida COMPLETED 0 0 0 100 0 2")
            .replace("JobID", "Cluster|JobID")
            .replace("\n1|", &format!("\n{cluster}|1|"))
    };
    let bill = billed(" --by app", &[&of("east"), &of("west")]);
    assert_eq!(["east:1", "west:1"].map(|app| figures(&bill, app, ["cpu"])), [[200.0]; 2]);

    let files = [of("east"), of("west"), dump("1 a ida COMPLETED 0 0 0 100 0 2")];
    let (status, _, messages) = usage("", &files.each_ref().map(|it| it.as_bytes()));
    assert!(status == 1 && messages.contains("lacks Cluster"), "{messages}");
}

#[test]
fn a_row_whose_names_are_those_of_columns_is_no_header() {
    let jobs = dump("1 geo.sea user COMPLETED 0 0 0 100 0 2")
        .replace("JobID", "Cluster|JobID")
        .replace("\n1|", "\ncluster|1|");
    let accounts = ACCOUNTS.replace("\nx|", "\ncluster|").replace("ida||1", "user||parent");
    assert_eq!(figures(&billed("", &[&jobs, &accounts]), "root.earth user", ["cpu"]), [200.0]);
}

#[test]
fn serve_says_that_rows_were_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dump("1 a ida COMPLETED 0 0 0 100 0 2; 2 a ida SLEEPY 0 0 0 100 0 2")).unwrap();
    let serving = Serving::start(COMMAND, &["serve", "--slurm", file.path().to_str().unwrap()]);
    assert_eq!(serving.figure("EventLog", "BadLines"), Some(1));
    assert!(serving.get("/cluster").contains("SLEEPY"));
}

#[test]
fn serve_shows_dumps_and_a_name_stays_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dump("1 a ida RUNNING 0 0 0 +50 0 2").replace("|job\n", "|<b>\"x\"\n")).unwrap();
    let serving = Serving::start(COMMAND, &["serve", "--slurm", file.path().to_str().unwrap()]);
    assert_eq!(serving.figure("QueueMetrics,q0=root,q1=a", "AggregateVcoreSeconds"), Some(100));
    assert!(serving.get("/cluster").contains("&lt;b&gt;&quot;x&quot;"));
}

#[test]
fn spaces_after_the_name_of_a_resource_are_no_part_of_it() {
    let clean = dump("1 a ida COMPLETED 0 0 0 100 0 2").replace("M|", "M,gres/gpu=1|");
    assert_eq!(billed("", &[&clean.replace('=', " =")]), billed("", &[&clean]));
}

#[test]
fn an_amount_that_overflows_costs_only_its_row() {
    let jobs = dump("1 a ida COMPLETED 0 0 0 100 0 7; 2 a ida COMPLETED 9 9 9 109 0 2");
    let old = "JobID|Account|User|Start|End|NCPUS\n1|a|ida|1|101|1e38\n2|a|ida|9|109|2\n";
    let amounts = ["cpu=1e38", "cpu=7,mem=9000P", "cpu=7,billing=18446744073709551614"];
    for file in amounts.map(|it| jobs.replace("cpu=7,mem=700M", it)).iter().map(String::as_str).chain([old]) {
        let (status, csv, messages) = usage("", &[file.as_bytes()]);
        assert_eq!((status, figures(&bill(&csv), "root", ["cpu"])), (1, [200.0]), "{file}");
        assert!(messages.contains("a:2: ") && messages.contains("overflows 64 bits"), "{messages}");
    }
}

#[test]
fn a_long_name_is_refused_with_its_row() {
    let (long, jobs) = ("x".repeat(1025), dump("1 a ida COMPLETED 0 0 0 100 0 2"));
    let of_cluster = jobs.replace("JobID", "Cluster|JobID").replace("\n1|", &format!("\n{long}|1|"));
    for (files, place) in [
        ([of_cluster, ACCOUNTS.to_owned()], "a:2: Cluster is"),
        ([jobs.replace("|a|", &format!("|{long}|")), ACCOUNTS.to_owned()], "a:2: Account is"),
        ([jobs.clone(), ACCOUNTS.replace("earth", &long)], "b:4: ParentName is"),
    ] {
        let (status, _, messages) = usage("", &files.each_ref().map(|it| it.as_bytes()));
        assert!(status == 1 && messages.contains(place) && messages.contains("longer than 1024"), "{place}");
    }
}

/// The status and messages of a bill that is made in 400 MB.
#[cfg(target_os = "linux")]
fn in_little_memory(dumps: &str) -> (Option<i32>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dumps).unwrap();
    let script = r#"ulimit -v 400000 && exec "$0" replay --slurm "$1" --format usage"#;
    let output = Command::new("sh").args(["-c", script, COMMAND]).arg(file.path()).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
#[cfg(target_os = "linux")]
fn too_many_tasks_are_refused_before_they_are_spelled_out() {
    let arrays: Vec<_> = (1..=13).map(|id| format!("{id}_[1-4000000] a ida PENDING 0 0 - - 0 1")).collect();
    let (status, messages) = in_little_memory(&dump(&arrays.join(";")));
    assert!(status == Some(1) && messages.contains("more than 50000000 jobs"), "{messages}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_ways_to_divide_a_long_row_do_not_each_copy_it() {
    let texts = format!("|{}{}\n", "x".repeat(300_000), "|x".repeat(70));
    let jobs = dump("1 a ida COMPLETED 0 0 0 100 0 2").replace("JobName", "JobName|Comment|Extra");
    assert_eq!(in_little_memory(&jobs.replace("|job\n", &texts)), (Some(0), String::new()));
}

#[test]
#[cfg(target_os = "linux")]
fn accounts_below_a_circle_of_long_names_are_refused_in_little_memory() {
    let (long, jobs) = ("x".repeat(1024), dump("1 a ida COMPLETED 0 0 0 100 0 2"));
    let below: String = (0..3000).map(|number| format!("a{number}|top\n")).collect();
    let (status, messages) =
        in_little_memory(&format!("{jobs}Account|ParentName\n{long}|{long}\ntop|{long}\n{below}"));
    assert!(status == Some(1) && messages.contains("longer than 4096 bytes"), "{messages:.300}");
}
