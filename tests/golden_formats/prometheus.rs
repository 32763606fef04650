use metrics2::MetricsCollector;
use metrics2::prometheus::encode;
use metrics2::testing::get_metrics;

use support::golden;

use crate::records::Records;
use crate::{items, text};

/// Hadoop's order is that of a hash table.
fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn names_are_spelled_as_hadoop_spells_them() {
    for case in items(&golden("prometheus")["names"]) {
        let mut collector = MetricsCollector::new();
        collector.add_record(text(&case["record"])).gauge(text(&case["metric"]), 1);
        let expected = match text(&case["name"]) {
            // Hadoop's is not a legal name.
            "9lives_count" => "_9lives_count",
            // Hadoop's sink goes on to make labels of these parts, as `top_users_become_labels` shows.
            name if name.starts_with("nn_top_user") => &name.replace("_op_list_status_user_u1", ""),
            name => name,
        };
        assert_eq!(encode(&collector).lines().nth(1).unwrap(), format!("# TYPE {expected} gauge"));
    }
}

#[test]
fn records_give_hadoops_lines_in_legal_form() {
    let golden = golden("prometheus");
    let expected = text(&golden["records_0_to_4"])
        .replace(r#""a "b" c\d""#, r#""a \"b\" c\\d""#)
        .replace(r#"sessionid="null","#, "")
        .replace("} Infinity", "} +Inf");
    assert_eq!(sorted_lines(&encode(get_metrics(&Records::numbered(0..5)))), sorted_lines(&expected));
    assert_eq!(encode(get_metrics(&Records::numbered([5]))), text(&golden["then_record_5_only"]));
}

#[test]
fn top_users_become_labels() {
    let mut collector = MetricsCollector::new();
    collector
        .add_record("NNTopUserOpCounts.windowMs=60000")
        .context("dfs")
        .counter("op=listStatus.user=u1.count", 4_u64)
        .counter("op=listStatus.user=u2.count", 5_u64)
        .counter("op=listStatus.TotalCount", 9_u64);
    let samples = |text: &str| -> Vec<String> {
        sorted_lines(text).into_iter().filter(|line| line.starts_with("nn_top")).map(str::to_owned).collect()
    };
    let ours = samples(&encode(&collector));
    assert_eq!(ours.len(), 3);
    assert_eq!(ours, samples(text(&golden("prometheus")["special"])));
}
