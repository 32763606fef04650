use crate::replay::run;

const NO_USERS: &[u8] =
    b"<configuration><property><name>yarn.resource-types</name><value>gpu</value></property></configuration>";

const LOG: &str = r#"{"op":"set_app","app":"a","queue":"root.ml","user":"ann","state":"pending","at":0}
{"op":"set_container","container":"c","app":"a","resource":{"memory-mb":2048,"vcores":1,"gpu":4},"partition":"x","state":"pending"}
{"op":"set_container","container":"c","state":"running","at":60000}
{"op":"set_app","app":"a","state":"running","at":90000}
{"op":"snapshot"}
{"op":"set_app","app":"a","state":"completed","at":1860000}
{"op":"remove_queue","queue":"root.ml"}
{"op":"allocate_resources","queue":"root.etl","user":"bob","containers":1,"each":{"vcores":3},"decr_pending":false}
{"op":"snapshot","at":9060000}"#;

fn usage(format: &str, log: &str) -> String {
    let files = [("log", log.as_bytes()), ("site.xml", NO_USERS)];
    let (status, text, messages) =
        run(&format!("replay --format {format} --conf site.xml --user-expiry 1s"), &files);
    assert_eq!((status, messages.as_str()), (0, ""));
    text
}

#[test]
fn usage_is_printed_once_with_every_user_and_what_removed_queues_used() {
    assert_eq!(
        usage("usage", LOG).lines().collect::<Vec<_>>(),
        [
            "QUEUE     USER   APPS  GB HOURS  VCORE HOURS  gpu HOURS  MEAN APP WAIT  MEAN CONTAINER WAIT",
            "root      (all)     1      1.00         6.50       2.00         1m 30s                   1m",
            "root      ann       1      1.00         0.50       2.00         1m 30s                   1m",
            "root      bob       0      0.00         6.00       0.00              -                    -",
            "root.etl  (all)     0      0.00         6.00       0.00              -                    -",
            "root.etl  bob       0      0.00         6.00       0.00              -                    -",
            "root.ml   (all)     1      1.00         0.50       2.00         1m 30s                   1m",
            "root.ml   ann       1      1.00         0.50       2.00         1m 30s                   1m",
        ]
    );
    assert_eq!(
        usage("usage-csv", LOG).lines().take(4).collect::<Vec<_>>(),
        [
            "queue,user,apps,memory_gb_hours,vcore_hours,gpu_hours,mean_app_wait_seconds,mean_container_wait_seconds",
            "root,,1,1.000000,6.500000,2.000000,90.000,60.000",
            "root,ann,1,1.000000,0.500000,2.000000,90.000,60.000",
            "root,bob,0,0.000000,6.000000,0.000000,,",
        ]
    );
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_in_a_terminal() {
    let users = ["", "007", "=1+1", "@x", "TRUE", "a,\"b\"\nc", "mar1", "maria2", "march 2", "mary", "é"];
    let log =
        users.map(|user| format!(r#"{{"op":"submit_app","queue":"-q","user":{user:?},"at":0}}"#)).join("\n");
    let text = usage("usage-csv", &log);
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.iter().all(|row| &row[0] == "'-q"), "{text}");
    let cells: Vec<_> = rows.iter().map(|row| &row[1]).collect();
    assert_eq!(
        cells,
        ["", "'", "'007", "'=1+1", "'@x", "'TRUE", users[5], "'mar1", "'march 2", "maria2", "mary", "é"]
    );
    assert_eq!(usage("usage", &log).lines().count(), 13);
}

/// Four cores from noon on 28 March to 02:00 on 1 April 2026, in Berlin. The clocks go forward on the 29th.
const SPRING: &str = r#"{"op":"set_app","app":"007","queue":"root","user":"ann","state":"running","at":"2026-03-28T12:00:00+01:00"}
{"op":"set_container","container":"c","app":"007","resource":{"vcores":4},"partition":"x","state":"running"}
{"op":"set_app","app":"007","state":"completed","at":"2026-04-01T02:00:00+02:00"}"#;

fn in_berlin(options: &str) -> (i32, String, String) {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut log, SPRING.as_bytes()).unwrap();
    let mut command = std::process::Command::new(crate::COMMAND);
    command.arg("replay").arg(log.path()).args(options.split(' ')).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    let output = command.output().unwrap();
    let [text, messages] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), text, messages)
}

#[test]
fn adjoining_periods_add_up_to_the_whole_across_a_change_of_the_clocks() {
    let rows = |options: &str| -> Vec<String> {
        let (status, text, messages) = in_berlin(&format!("--format usage-csv {options}"));
        assert_eq!((status, &*messages), (0, ""));
        text.lines()
            .skip(1)
            .map(|row| {
                row.split(',').skip(4).filter(|it| !["", "0.000"].contains(it)).collect::<Vec<_>>().join(" ")
            })
            .collect()
    };
    assert_eq!(rows("--by user"), ["340.000000"]);
    let days = [
        "48.000000 2026-03-28",
        "92.000000 2026-03-29",
        "96.000000 2026-03-30",
        "96.000000 2026-03-31",
        "8.000000 2026-04-01",
    ];
    assert_eq!(rows("--by day"), days);
    assert_eq!(rows("--by month"), ["332.000000 2026-03", "8.000000 2026-04"]);
    assert_eq!(rows("--by day --from 2026-03-29 --to 2026-03-30T06:00"), [days[1], "24.000000 2026-03-30"]);
    assert_eq!(rows("--by user --to 2026-03-29T12:00:00Z"), ["100.000000"]);
    assert_eq!(rows("--by user --from 2026-03-29T14:00"), ["240.000000"]);
}

#[test]
fn other_keys_come_last_in_a_spreadsheet_and_first_in_a_table() {
    let (_, text, _) = in_berlin("--format usage-csv --by app,partition,queue,month --from 2026-04-01");
    assert_eq!(
        text.lines().collect::<Vec<_>>(),
        [
            "queue,user,apps,memory_gb_hours,vcore_hours,mean_app_wait_seconds,mean_container_wait_seconds,month,partition,app",
            "root,,0,0.000000,8.000000,,,2026-04,x,'007",
        ]
    );
    let (_, text, _) = in_berlin("--format usage --by partition,month --to 2026-04-01");
    let names: Vec<Vec<_>> = text.lines().map(|row| row.split_whitespace().take(3).collect()).collect();
    assert_eq!(names, [["MONTH", "PARTITION", "APPS"], ["2026-03", "(default)", "1"], ["2026-03", "x", "0"]]);
}

#[test]
fn a_period_that_cannot_be_meant_is_bad_usage() {
    for (options, cause) in [
        ("--format usage --from 2026-04-01 --to 2026-04-01", "--from must be before --to"),
        ("--format usage --from 03/04/2026", "write a date such as"),
        ("--format usage --from 2026-10-25T02:30", "the clocks change then"),
        ("--by day", "are for --format usage"),
    ] {
        let (status, _, messages) = in_berlin(options);
        assert!(status == 2 && messages.contains(cause), "{options}: {messages}");
    }
}

#[test]
fn a_log_without_times_has_no_bill() {
    let log = br#"{"op":"submit_app","queue":"root","user":"ann"}"#;
    let (status, text, messages) = run("replay --format usage", &[("log", log)]);
    assert!((status, &*text) == (1, "") && messages.contains("no line of the log has a time"), "{messages}");
}

#[test]
fn a_zone_that_does_not_exist_is_not_taken_for_utc() {
    for options in ["--to 2026-11-02", "--by day", "--slurm -"] {
        let mut command = std::process::Command::new(crate::COMMAND);
        command.args(["replay", "--format", "usage"]).args(options.split(' ')).env("TZ", "Europe/Berln");
        let output = command.output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains("TZ is `Europe/Berln`"), "{options}: {message}");
    }
}

#[test]
fn the_readmes_log_has_the_bill_that_it_shows() {
    let readme = include_str!("../../../../README.md").replace('\r', "");
    let (log, rest) = readme.split_once("<<'END'\n").unwrap().1.split_once("END\nqueue-metrics ").unwrap();
    let (status, bill, messages) = run(rest.lines().next().unwrap(), &[("events.jsonl", log.as_bytes())]);
    assert_eq!((status, messages.as_str()), (0, ""));
    assert!(rest.contains(&format!("```text\n{bill}```")), "{bill}");
}

#[test]
fn a_period_that_begins_after_the_log_has_ended_says_why_it_is_empty() {
    let from = |time| run(&format!("replay --format usage --from {time}"), &[("log", LOG.as_bytes())]);
    assert_eq!(from("1970-01-01T02:31Z").2, "");
    let (status, _, messages) = from("1970-01-01T02:32Z");
    assert_eq!(status, 0);
    assert!(messages.contains("the log ends at 1970-01-01T02:31:00Z, before --from"), "{messages}");
}
