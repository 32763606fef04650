//! Each way in which feeds are known to go wrong, with the figures that are right.

use std::time::Duration;

use queue_metrics::events::Step;
use queue_metrics::{NodeState, UsageQuery};

use super::{FOUR_CORES_AT_EIGHT, Log, hour};

#[test]
fn a_reused_id_is_a_new_app() {
    let log = Log::of(
        "8 app 7 ann running; 8 container c 7 2 running; 9 app 7 completed
         10 app 7 bob running; 10 container c 7 4 running; 12 app 7 completed",
    );
    assert_eq!((log.bill(), log.etl().apps_completed()), ((2, 10.0), 2));
    assert_eq!(log.row("root.etl", Some("bob")).resource_seconds.hours("vcores"), 8.0);
}

#[test]
fn a_requeued_job_runs_again() {
    let log = Log::of(
        "8 app a1 ann running; 8 container c1 a1 2 running; 9 app a1 failed
         9.5 app a1 ann pending; 10 app a1 running; 10 container c1 a1 2 running; 13 app a1 completed",
    );
    assert_eq!((log.bill(), log.etl().apps_failed(), log.etl().apps_completed()), ((2, 8.0), 1, 1));
}

#[test]
fn a_reused_container_id_may_arrive_before_the_next_life_of_its_app() {
    for state in ["pending", "running"] {
        let log = Log::of(&format!(
            "8 app a1 ann running; 9 container c1 a1 1 {state}; 9 app a1 failed
             10.5 container c1 a1 2 running; 10 app a1 ann running; 13 app a1 completed"
        ));
        assert_eq!((log.bill(), log.core_hours()), ((2, 5.0), 5.0));
    }
}

#[test]
fn a_count_that_rises_and_falls_in_an_instant_starts_no_more_when_it_is_sent_twice() {
    let start = "8 app a1 ann running; 8 container c1 a1 1 pending; 9 container c1 running";
    let instant = r#"10 container c1 "count":4; 10 container c1 "count":1"#;
    for lines in [format!("{start}; {instant}"), format!("{start}; {instant}; {instant}")] {
        let row = Log::of(&lines).row("root.etl", None);
        assert_eq!(row.mean_container_wait, Some(Duration::from_secs(900)), "{lines}");
    }
}

#[test]
fn a_job_that_is_requeued_at_the_time_of_its_end_runs_again() {
    let first = "8 app a1 ann running; 8 container c1 a1 2 running";
    let rest = "10 app a1 running; 10 container c1 running; 13 app a1 completed";
    for (requeue, apps) in [
        ("9 container c1 preempted; 9 container c1 a1 2 pending", 1),
        ("9 app a1 failed; 9 app a1 ann pending; 9 container c1 a1 2 pending", 2),
        ("9 container c1 finished; 9 app a1 failed; 9 app a1 ann pending; 9 container c1 a1 2 pending", 2),
    ] {
        let end = requeue.split(';').next().unwrap();
        for lines in [
            format!("{first}; {requeue}; {rest}"),
            format!("{first}; 9.5 tick; {requeue}; {rest}"),
            format!("{first}; {requeue}; {end}; {rest}"),
            format!("{first}; {requeue}; {requeue}; {rest}"),
            format!("{first}; {requeue}; {rest}; {first}; {requeue}; {rest}"),
        ] {
            let log = Log::of(&lines);
            assert_eq!((log.bill(), log.etl().apps_submitted()), ((apps, 8.0), apps), "{lines}");
            assert_eq!((log.etl().pending_vcores(), log.etl().apps_pending()), (0, 0), "{lines}");
        }
    }
}

#[test]
fn a_job_that_is_requeued_and_runs_in_one_instant_keeps_its_billed_hours_when_that_is_sent_twice() {
    let again = "9 app a1 failed; 9 app a1 ann pending; 9 app a1 running; 9 container c1 a1 4 running";
    let log = Log::of(&format!("{FOUR_CORES_AT_EIGHT}; {again}; 10 tick; {again}; 11 app a1 completed"));
    assert_eq!((log.bill().1, log.etl().allocated_vcores()), (12.0, 0));
}

#[test]
fn a_job_that_is_over_in_an_instant_leaves_nothing_behind_when_it_is_sent_twice() {
    for (before, instant) in [
        ("", "9 app a1 ann pending; 9 app a1 running; 9 app a1 failed"),
        ("", "9 app a1 failed; 9 app a1 ann pending"),
        ("8 app a1 ann running", "9 app a1 ann pending; 9 app a1 failed"),
        ("8 app a1 ann running", "9 app a1 failed; 9 app a1 ann pending; 9 app a1 killed"),
        ("8 app a1 ann running", "9 app a1 failed; 9 app a1 ann pending; 9 app a1 running; 9 app a1 failed"),
    ] {
        for lines in [format!("{before}; {instant}"), format!("{before}; {instant}; {instant}")] {
            let log = Log::of(&format!(r#"7 add_queue "queue":"root.etl"; {lines}"#));
            assert_eq!((log.etl().apps_pending(), log.etl().apps_running()), (0, 0), "{lines}");
        }
    }
}

#[test]
fn an_older_line_never_overrides_a_newer_one() {
    let log = Log::of(
        r#"8 app a1 ann running "name":"new"
           7 app a1 ann pending "name":"old","type":"SPARK"
           8.5 container c1 finished; 8 container c1 a1 4 running
           9 set_node "node":"n1","state":"lost"
           8 set_node "node":"n1","state":"active","resource":{"vcores":8}
           10 tick"#,
    );
    assert_eq!((log.bill(), log.core_hours()), ((1, 2.0), 2.0));
    assert_eq!((log.etl().allocated_vcores(), log.etl().apps_running(), log.etl().apps_pending()), (0, 1, 0));
    let (app, node) = (log.replay.tree().app("a1").unwrap(), log.replay.tree().node("n1").unwrap());
    assert_eq!((app.app().name(), app.app().app_type()), (Some("new"), Some("SPARK")));
    assert_eq!((node.state(), node.capability().vcores()), (NodeState::Lost, 8));
}

#[test]
fn a_late_end_corrects_the_bill_and_lowers_no_counter() {
    let log = Log::of(
        "8 app a1 ann running; 8 container c1 a1 100 running; 8 app a2 bob running; 8 container c2 a2 1 running
         10 tick; 9 container c2 finished; 11 tick",
    );
    assert_eq!((log.bill().1, log.core_hours()), (301.0, 302.0));
}

#[test]
fn what_the_counters_missed_of_a_late_start_is_added_at_its_end() {
    let mut log = Log::of("8 app a1 ann running; 10 tick; 9 container c1 a1 4 running; 11 tick");
    assert_eq!((log.bill().1, log.core_hours()), (8.0, 4.0));
    log.read("12 container c1 finished");
    assert_eq!((log.bill().1, log.core_hours()), (12.0, 12.0));
    assert_eq!(log.replay.tree().app("a1").unwrap().resource_seconds().hours("vcores"), 12.0);
}

#[test]
fn a_producer_that_restarts_with_its_clock_behind_is_charged_once() {
    let log = Log::of(
        r#"8 app a1 ann running; 8 container c1 a1 10 running; 10 tick
           9.5 begin_restate; 9.5 app a1 ann running "since":@8
           9.5 container c1 a1 10 running "since":@8
           9.5 end_restate; 11 app a1 completed"#,
    );
    assert_eq!((log.bill(), log.core_hours()), ((1, 30.0), 30.0));
}

#[test]
fn a_life_that_is_sent_twice_counts_once() {
    let life = "8 container c1 a1 4 running; 9 container c1 finished";
    let log = Log::of(&format!("8 app a1 ann running; {life}; {life}"));
    assert_eq!((log.bill().1, log.core_hours(), log.etl().aggregate_containers_allocated()), (4.0, 4.0, 1));
}

#[test]
fn the_time_from_since_is_charged_once() {
    let stated =
        |at| format!("{at} app a1 ann running \"since\":@8\n{at} container c1 a1 4 running \"since\":@8");
    let log =
        Log::of(&format!("{}; 11 app a1 detached; {}; 12 app a1 completed", stated(10.0), stated(11.5)));
    assert_eq!(log.bill(), (1, 16.0));
}

#[test]
fn a_removed_queue_keeps_its_rows() {
    let log = Log::of(&format!(
        r#"{FOUR_CORES_AT_EIGHT}; 10 app a1 completed; 11 remove_queue "queue":"root.etl""#
    ));
    assert!(log.replay.tree().get("root.etl").is_none());
    assert_eq!(
        (log.bill(), log.row("root.etl", Some("ann")).resource_seconds.hours("vcores")),
        ((1, 8.0), 8.0)
    );
}

#[test]
fn a_period_has_its_part_of_what_runs_across_its_ends() {
    let bill = |query| {
        let mut log = Log::asking(query);
        log.read("22 app a1 ann running; 22 container c1 a1 4 running; 27 app a1 completed");
        log.bill()
    };
    assert_eq!(bill(UsageQuery::default().to(hour(24.0))), (1, 8.0));
    assert_eq!(bill(UsageQuery::default().from(hour(24.0)).to(hour(48.0))), (0, 12.0));
    assert_eq!(bill(UsageQuery::default().from(hour(48.0))), (0, 0.0));
}

#[test]
fn a_restatement_with_a_refused_line_sweeps_nothing() {
    let mut log = Log::of(FOUR_CORES_AT_EIGHT);
    log.read("9 begin_restate; 9 app a1 ann running; 9 container c1 a1 -4 running; 9 end_restate; 10 tick");
    assert_eq!((log.refusals.len(), log.etl().allocated_vcores(), log.bill().1), (1, 4, 8.0));
}

#[test]
fn an_ended_app_that_is_restated_counts_no_second_outcome() {
    let others: String = (0..1001).map(|id| format!("9 app {id} bob completed;")).collect();
    let log = Log::of(&format!(
        "8 app a1 ann running; 9 app a1 completed; {others} 10 app a1 ann completed \"since\":@8; {others}"
    ));
    assert_eq!((log.bill().0, log.etl().apps_submitted(), log.etl().apps_completed()), (1002, 1002, 1002));

    let first_heard_of = Log::of(r#"10 app a1 ann completed "since":@8"#);
    assert_eq!((first_heard_of.bill().0, first_heard_of.etl().apps_completed()), (1, 0));
}

#[test]
fn one_line_from_the_future_moves_nothing() {
    let mut log = Log::of(FOUR_CORES_AT_EIGHT);
    let steps = log.read(r#"488 set_node "node":"n1","resource":{"vcores":8}; 10 app a1 completed; 11 tick"#);
    assert_eq!((log.bill().1, log.core_hours(), steps[0].has_wrong_time()), (8.0, 8.0, true));
    assert!(log.replay.tree().node("n1").is_some());
}

#[test]
fn a_long_job_is_charged_in_a_log_that_is_written_job_by_job() {
    let job = |number: u32, from: u32, to: u32| {
        format!(
            "{from} app a{number} ann running; - container c{number} a{number} 1 running
             {to} container c{number} finished; - app a{number} completed;"
        )
    };
    // The log ends before the long jobs do, or goes on past them.
    for count in [3, 300] {
        let hours = |number| if number % 150 < 2 { 200 - number % 2 * 30 } else { 1 };
        let lines: String = (0..count).map(|it| job(it, 2 * it, 2 * it + hours(it))).collect();
        let mut log = Log::of("");
        let steps = log.read(&lines);
        let charged = f64::from((0..count).map(hours).sum::<u32>());
        assert_eq!((log.bill(), log.core_hours()), ((count.into(), charged), charged));
        assert_eq!((steps.len(), log.etl().apps_completed()), (4 * count as usize, count.into()));
        assert_eq!(steps.iter().flat_map(Step::warnings).count(), 1);
    }
}

#[test]
fn an_end_that_lies_far_ahead_does_not_hold_up_the_clock() {
    let start = "8 app a1 ann running; 8 container c1 a1 4 running; 8 container c2 a1 1 running";
    // No job is believed to outlast the rest of its log by a year.
    for (end, hours) in [(488, 10.0), (8768, 8.0)] {
        let log = Log::of(&format!("{start}; {end} container c2 finished; 9 tick; 10 app a1 completed"));
        assert_eq!((log.bill().1, log.core_hours()), (hours, hours));
    }
}

#[test]
fn an_end_that_lies_far_ahead_takes_no_other_jobs_end_with_it() {
    let other = "- app a2 bob running; - container c2 a2 1 running; - app a2 completed";
    let log = Log::of(&format!("{FOUR_CORES_AT_EIGHT}; 80 container c1 finished; {other}; 9 tick"));
    assert_eq!(log.bill(), (2, 288.0));
}

#[test]
fn a_plain_release_that_lies_days_ahead_keeps_its_date() {
    let call =
        |at, op| format!(r#"{at} {op} "queue":"root.etl","user":"ann","containers":1,"each":{{"vcores":1}}"#);
    let job = |from, to| {
        [
            call(from, "incr_pending_resources"),
            call(from, "allocate_resources"),
            call(to, "release_resources"),
        ]
    };
    let log = Log::of(&[job(8, 80), job(9, 10)].concat().join("\n"));
    assert_eq!((log.bill().1, log.core_hours()), (73.0, 73.0));
}

#[test]
fn a_held_app_waits_from_when_it_is_eligible() {
    let mut log = Log::of(r#"8 app a1 ann pending "eligible":@11; 10 tick"#);
    assert_eq!(log.gauge("OldestPendingSeconds"), 0);
    log.read("11.25 tick");
    assert_eq!(log.gauge("OldestPendingSeconds"), 900);
    log.read("11.5 app a1 running");
    assert_eq!(log.row("root.etl", None).mean_app_wait, Some(Duration::from_secs(1800)));
}

#[test]
fn an_app_with_no_request_waits() {
    assert_eq!(Log::of("8 app a1 ann pending; 10 tick").gauge("OldestPendingSeconds"), 7200);
    assert_eq!(Log::of(r#"9 app a1 ann pending "since":@8; 10 tick"#).gauge("OldestPendingSeconds"), 7200);
}

#[test]
fn a_resized_container_loses_no_more_than_it_has_used() {
    let log = Log::of(
        r#"8 app a1 ann running; 8 container c1 a1 1 running; 8.75 container c1 "resource":{"vcores":8}
           9 container c1 preempted"#,
    );
    assert_eq!(log.etl().aggregate_vcore_seconds_preempted(), 2700 + 8 * 900);
}

#[test]
fn some_of_the_containers_under_one_id_can_be_preempted() {
    let three = r#"9 container c1 "count":7,"preempted":3"#;
    let log = Log::of(&format!(
        r#"8 app a1 ann running; 8 container c1 a1 1 running "count":10; {three}; {three}; 10 tick"#
    ));
    assert_eq!((log.etl().aggregate_containers_preempted(), log.etl().allocated_containers()), (3, 7));
    assert_eq!((log.bill().1, log.etl().aggregate_vcore_seconds_preempted()), (17.0, 3 * 3600));
}

#[test]
fn a_line_that_would_wrap_a_sum_is_refused() {
    let all = format!(r#"{{"memory-bytes":{}}}"#, i64::MAX);
    let mut log =
        Log::of(r#"8 app a1 ann running; 8 container c1 pending "app":"a1","resource":{"memory-mb":1024}"#);
    log.read(r#"8 set_node "node":"n1","resource":{"memory-mb":1}"#);
    log.read(&format!(
        r#"8 container c2 pending "app":"a1","resource":{all}; 8 set_node "node":"n2","resource":{all}"#
    ));
    let call = format!(r#"8 reserve_resource "queue":"root.etl","user":"bob","resource":{all}"#);
    log.read(&format!("{call}; {call}"));
    assert_eq!(log.refusals.iter().filter(|it| it.contains("overflows 64 bits")).count(), 3);
    assert_eq!((log.etl().pending_mb(), log.replay.tree().cluster().capability().memory_mb()), (1024, 1));
}
