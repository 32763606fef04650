//! `/jmx/metrics`, and the exporter's YAML.

use metrics2::http::{Handler, JmxExporter, Request};
use metrics2::{Histogram, MetricValue, MetricsSystem, SourceName};
use proptest::prelude::*;
use support::{as_people_save, awkward_name, prometheus, seeded};

use crate::{Folder, source};

/// Root has 5 MB and 2 cores, its child `a` 3 and 1, and the user in that 1 and 0.
fn queues(user: &str) -> MetricsSystem {
    let system = MetricsSystem::new("RM");
    let root = SourceName::new("Queue").with("q0", "root");
    let child = root.clone().with("q1", "a");
    for (name, megabytes, cores) in [(root, 5, 2), (child.clone(), 3, 1), (child.with("user", user), 1, 0)] {
        let queue = source(move |collector| {
            collector
                .add_record("Queue")
                .tag("Kind", "fair")
                .gauge("UsedMB", megabytes)
                .gauge("AMVCores", cores);
        });
        system.register(name, queue).unwrap();
    }
    system
}

/// Without the gauges that describe the scrape itself.
fn text(system: &MetricsSystem, exporter: JmxExporter) -> String {
    whole_text(system, exporter).split_inclusive('\n').filter(|line| !line.contains("jmx_scrape_")).collect()
}

fn whole_text(system: &MetricsSystem, exporter: JmxExporter) -> String {
    let response = Handler::new(system)
        .with_jmx_exporter(exporter)
        .handle(&Request::get("/jmx/metrics").body(()).unwrap());
    let text = String::from_utf8(response.into_body()).unwrap();
    prometheus::parse(&text);
    text
}

fn series_of(system: &MetricsSystem, yaml: &str) -> Vec<String> {
    let text = text(system, JmxExporter::from_yaml(yaml).unwrap());
    text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

fn series(yaml: &str) -> Vec<String> {
    series_of(&queues("É,b"), yaml)
}

#[test]
fn default_names_are_untyped_and_keep_jmxs_quotes() {
    let text = text(&queues("É,b"), JmxExporter::new());
    assert!(text.contains(
        r#"# TYPE Hadoop_RM_UsedMB untyped
Hadoop_RM_UsedMB{name="Queue",q0="root"} 5
Hadoop_RM_UsedMB{name="Queue",q0="root",q1="a"} 3
Hadoop_RM_UsedMB{name="Queue",q0="root",q1="a",user="\"É,b\""} 1
"#
    ));
    for yaml in ["", "---\n", "# Nothing.", "rules:", "rules: [{pattern: '.*'}]", "hostPort: h:1\nssl: false"]
    {
        assert_eq!(self::text(&queues("É,b"), JmxExporter::from_yaml(yaml).unwrap()), text, "{yaml}");
    }
}

#[test]
fn odd_letters_become_one_underscore_and_case_is_lowered_only_in_names() {
    let system = MetricsSystem::new("S");
    let waits = MetricValue::Histogram(Histogram::from_bucket_counts([1.0], [2, 1], 7.5).unwrap().into());
    let odd = source(move |collector| {
        collector.add_record("R").counter("Used._yarn.io/gpu", 1_u64).value("Wait", waits.clone());
        collector.add_record("R").gauge("Second", -2);
    });
    system.register("R,9Key-x=Value", odd).unwrap();
    let expected = [("used_yarn_io_gpu", "1"), ("wait_count", "3"), ("wait_sum", "7.5"), ("second_1", "-2")]
        .map(|(name, value)| format!(r#"hadoop_s_{name}{{name="R",_9key_x="Value"}} {value}"#));
    assert_eq!(series_of(&system, "lowercaseOutputName: true\nlowercaseOutputLabelNames: true"), expected);
}

#[test]
fn the_first_rule_that_matches_wins_and_what_none_matches_is_dropped() {
    let yaml = r"
rules:
  - pattern: 'name=(Queue), q0=(\w+)(?:, q1=(\w+))?><>(am\w+)'
    name: $1_$4
    attrNameSnakeCase: true
    labels: {top: $2, child: $3, both: '$20\$'}
  - pattern: 'user=.(\w+)'
    name: not_ascii
  - pattern: 'q0=root><>'
    attrNameSnakeCase: true";
    let expected = [
        r#"Hadoop_RM_used_mb{name="Queue",q0="root"} 5"#,
        r#"Queue_amvcores{both="root0$",top="root"} 2"#,
        r#"Queue_amvcores{both="root0$",child="a",top="root"} 1"#,
    ];
    assert_eq!(series(yaml), expected);
}

#[test]
fn a_rule_can_read_and_replace_the_value_and_give_a_type_and_help() {
    let yaml = r"
rules:
  - {pattern: 'q0=root><>tag.Kind: (?<kind>.*)', name: info, value: 1, labels: {kind: '${kind}'}, type: GAUGE}
  - {pattern: '<>Used(..): 3$', name: bytes, valueFactor: 1e3, type: counter, help: In $1}
  - {pattern: 'user.*: (\d)$', name: hidden, cache: true}
  - {pattern: '\Qq0=root>\E<>AMVCores: (\p{Digit})', name: cores, value: $1.5}";
    assert_eq!(series(yaml), [r#"info{kind="fair"} 1.0"#, "cores 2.5", "bytes_total 3000.0"]);
    let text = text(&queues("u"), JmxExporter::from_yaml(yaml).unwrap());
    assert!(text.contains("# HELP bytes_total In MB\n# TYPE bytes_total counter\n"), "{text}");
}

#[test]
fn lists_of_object_names_pick_beans_and_exclusion_wins() {
    let system = queues("u");
    system.set_bean("d:type=T", |bean| _ = bean.flag("On", false)).unwrap();
    for (include, exclude) in [("whitelist", "blacklist"), ("include", "exclude")] {
        let yaml =
            format!("{include}ObjectNames: ['Hadoop:q1=a,*', 'd:*']\n{exclude}ObjectNames: ['*:user=*,*']");
        let series = series_of(&system, &yaml);
        assert_eq!(series[1..], [r#"Hadoop_RM_AMVCores{name="Queue",q0="root",q1="a"} 1"#, "d_T_On 0"]);
    }
    assert_eq!(series_of(&system, "includeObjectNames: ['other:*']"), [""; 0]);
}

#[test]
fn a_rule_that_folds_attributes_into_one_series_keeps_the_first_and_is_named() {
    let yaml = "rules: [{pattern: 'user.*Cores', name: all, type: GAUGE}, {pattern: '(q1)?=\\w+><>', name: all, labels: {a: $1}}]";
    let (system, exporter) = (queues("u"), JmxExporter::from_yaml(yaml).unwrap());
    let first = text(&system, exporter.clone());
    assert!(first.starts_with("# jmx_exporter's rules[0] gives a second type to all;"), "{first}");
    assert!(first.contains("\n# jmx_exporter's rules[1] repeats a series of all;"), "{first}");
    assert!(first.ends_with("untyped\nall 5\n"), "{first}");
    assert_eq!(text(&system, exporter), first);
}

#[test]
fn a_value_or_pattern_that_cannot_be_honoured_is_named() {
    for (yaml, error) in [
        ("excludeObjectNameAttributes: {Hadoop: [A]}", "\"Hadoop\" is not an object name"),
        ("lowercaseOutputName: 3", "lowercaseOutputName: invalid boolean"),
        ("rules: [{}, {pattern: 'a(?!b)'}]", "rules[1].pattern: `a(?!b)` cannot be used: look-around"),
        (r"rules: [{pattern: '(a)\1'}]", "backreferences are not supported"),
        ("rules: [{pattern: 'a*+'}]", "possessive quantifiers"),
        ("rules: [{pattern: '(?iU:a)'}]", "the flag `U`"),
        ("rules: [{pattern: 'a)(b'}]", "closes no group"),
        ("rules: [{pattern: '(a{1000}){1000}'}]", "size limit"),
        ("rules: [{pattern: '(a)', name: $2}]", "rules[0].name: a `$` in `$2` names no group"),
        ("rules: [{name: a}]", "rules[0].pattern: a rule with a name needs a pattern"),
        ("rules: [{pattern: a, help: b}]", "rules[0].name: a rule with `labels` or `help` needs a name"),
        ("rules: [{type: SUMMARY}]", "rules[0].type: expected GAUGE"),
        ("rules: [{valueFactor: much}]", "rules[0].valueFactor: expected a number"),
        ("whitelistObjectNames: [Hadoop]", "includeObjectNames: \"Hadoop\" is not an object name"),
        (&format!("rules: [{}]", "{},".repeat(513)), "more than 512 rules"),
        (&format!("rules: {}", "[".repeat(250_000)), "limit"),
        (&format!("ssl:\n{}", "- ".repeat(100_000)), "limits breached"),
        (
            &format!("includeObjectNames: [&a {}{}]", "x".repeat(100_000), ",*a".repeat(40_000)),
            "limits breached",
        ),
        (&" ".repeat(257 << 10), "larger than 256 KiB"),
    ] {
        let found = JmxExporter::from_yaml(yaml).unwrap_err().to_string();
        assert!(found.contains(error), "{error}: {found}");
    }
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let exporter = JmxExporter::from_yaml("lowercaseOutputName: false\nlowercaseOutputName: true").unwrap();
    assert!(text(&queues("u"), exporter).contains("\nhadoop_"));
}

#[test]
fn a_file_as_people_save_it_gives_the_same_names() {
    let (folder, system) = (Folder::new(), queues("u"));
    let yaml = "lowercaseOutputName: true\nrules:\n  - pattern: 'q0=root><>(Used.*):'\n    name: Root_$1\n";
    for (way, bytes) in as_people_save(yaml) {
        let exporter = JmxExporter::from_file(folder.write("exporter.yaml", bytes)).expect(way);
        assert!(text(&system, exporter).ends_with("untyped\nroot_usedmb 5\n"), "{way}");
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_name_gives_sound_text_wherever_a_rule_puts_it(user in awkward_name()) {
        let yaml = "rules: [{pattern: 'user=(.*)><>Used', name: n$1, help: $1, labels: {$1: x, a: $1}}, {}]";
        // To Prometheus an empty label is no label, so that user's default series would repeat the queue's.
        let expected = if user.is_empty() { 5 } else { 6 };
        prop_assert_eq!(series_of(&queues(&user), yaml).len(), expected);
    }
}

fn refusal(yaml: &str) -> String {
    JmxExporter::from_yaml(yaml).map(drop).unwrap_err().to_string()
}

#[test]
fn a_pattern_and_a_list_of_object_names_have_limits() {
    let pattern = |bytes| format!("rules: [{{pattern: {}}}]", "a".repeat(bytes));
    let names = |count| format!("excludeObjectNames: [{}]", "'a:b=c',".repeat(count));
    assert!(JmxExporter::from_yaml(&pattern(4096)).is_ok() && JmxExporter::from_yaml(&names(512)).is_ok());
    assert!(refusal(&pattern(4097)).contains("longer than 4096 bytes"));
    assert!(refusal(&names(513)).contains("more than 512 names"));
}

#[test]
fn a_rules_texts_have_a_limit() {
    for (key, fields) in [
        ("name", "name: #"),
        ("help", "name: a, help: #"),
        ("value", "value: #"),
        ("labels", "name: a, labels: {b: #}"),
    ] {
        let rule =
            |zeros| format!("rules: [{{pattern: a, {fields}}}]").replace('#', &format!("${:0>zeros$}", ""));
        assert!(JmxExporter::from_yaml(&rule(1023)).is_ok());
        assert!(refusal(&rule(1024)).contains(&format!("rules[0].{key}: it is longer than 1024 bytes")));
    }
}

#[test]
fn a_rules_labels_have_a_limit() {
    let rule = |count| {
        let labels: String = (0..count).map(|number| format!("l{number}: a,")).collect();
        format!("rules: [{{pattern: a, name: b, labels: {{{labels}}}}}]")
    };
    assert!(JmxExporter::from_yaml(&rule(128)).is_ok());
    assert!(refusal(&rule(129)).contains("rules[0].labels: more than 128 labels"));
}

#[test]
fn a_patterns_groups_have_a_limit() {
    let rule = |count| format!("rules: [{{pattern: '{}'}}]", "(a?)".repeat(count));
    assert!(JmxExporter::from_yaml(&rule(128)).is_ok());
    assert!(refusal(&rule(129)).contains("more than 128 groups"));
}

/// A few bytes of a pattern can compile to a megabyte, and an alias repeats them.
#[test]
fn only_a_few_patterns_may_be_large() {
    let rules =
        |pattern, count: usize| format!("rules: [&r {{pattern: '{pattern}'}}{}]", ",*r".repeat(count - 1));
    let usual =
        r"Hadoop<service=(.+), name=QueueMetrics, q0=(.*?)(, q1=([^,]+))?(, user=(.*))?><>(\w+): (.*)";
    assert!(JmxExporter::from_yaml(&rules(usual, 33)).is_ok());
    assert!(JmxExporter::from_yaml(&rules(".{100}", 32)).is_ok());
    assert!(refusal(&rules(".{100}", 33)).contains("rules[32].pattern: more than 32 patterns"));
}

#[test]
fn keys_that_the_exporter_ignores_or_that_need_a_jvm_are_ignored() {
    let yaml = "httpServer: {threads: {minimum: 1}}\nopenTelemetry: {}\nprometheus: {port: 1}\n\
        scrapeTimeoutSeconds: 5\nautoExcludeObjectNameAttributes: true\nlater: [1]\nrules: [{later: 1}]";
    assert_eq!(series(yaml), series(""));
}

#[test]
fn an_empty_list_of_rules_exports_nothing() {
    assert_eq!(series("rules: []"), [""; 0]);
}

#[test]
fn the_newer_key_for_a_list_of_object_names_wins() {
    let yaml = "whitelistObjectNames: ['no:*']\nincludeObjectNames: ['*:q1=a,*']\n\
        excludeObjectNames: ['*:user=*,*']\nblacklistObjectNames: ['*:*']";
    assert_eq!(series(yaml).len(), 2);
}

#[test]
fn attributes_are_picked_by_their_beans_exact_name_and_exclusion_wins() {
    let exclude =
        "excludeObjectNameAttributes: {'Hadoop:q0=root,name=Queue,service=RM': [UsedMB], '*:*': [AMVCores]}";
    let include = "includeObjectNameAttributes: {'Hadoop:service=RM,name=Queue,q0=root': [UsedMB, AMVCores]}";
    assert_eq!((series(exclude).len(), series(include).len()), (5, 2));
    assert_eq!(series(&format!("{exclude}\n{include}")), [r#"Hadoop_RM_AMVCores{name="Queue",q0="root"} 2"#]);
}

#[test]
fn the_jvms_beans_can_be_left_out_unless_they_are_included() {
    let system = MetricsSystem::new("S");
    for name in ["java.lang:type=A", "java.lang:type=B", "d:type=T"] {
        system.set_bean(name, |bean| _ = bean.flag("On", true)).unwrap();
    }
    assert_eq!(series_of(&system, "excludeJvmMetrics: true"), ["d_T_On 1"]);
    assert_eq!(
        series_of(&system, "excludeJvmMetrics: true\nincludeObjectNames: ['*:type=B']"),
        ["java_lang_B_On 1"]
    );
}

#[test]
fn reserved_endings_are_removed_and_only_a_counter_ends_in_total() {
    for (options, name, kind, expected) in [
        ("", "yarn_apps_total", "GAUGE", "yarn_apps gauge"),
        ("", "yarn_apps_created", "COUNTER", "yarn_apps_total counter"),
        ("", "yarn_info_bucket_total", "UNTYPED", "yarn untyped"),
        ("", "yarn_Total", "GAUGE", "yarn_Total gauge"),
        ("lowercaseOutputName: true", "yarn_Total", "GAUGE", "yarn gauge"),
        ("inferCounterTypeFromName: true", "yarn_total", "UNTYPED", "yarn_total counter"),
        ("inferCounterTypeFromName: true", "yarn_apps", "UNTYPED", "yarn_apps untyped"),
    ] {
        let yaml = format!("{options}\nrules: [{{pattern: 'root><>Used', name: {name}, type: {kind}}}]");
        let text = text(&queues("u"), JmxExporter::from_yaml(&yaml).unwrap());
        assert!(text.contains(&format!("# TYPE {expected}\n")), "{text}");
    }
}

#[test]
fn a_scrape_says_how_long_it_took_and_whether_a_source_failed() {
    let system = queues("u");
    let gauges = || {
        let samples = prometheus::parse(&whole_text(&system, JmxExporter::new()));
        ["jmx_scrape_error", "jmx_scrape_duration_seconds"]
            .map(|name| samples.iter().find(|sample| sample.name == name).unwrap().value)
    };
    assert!(matches!(gauges(), [0.0, seconds] if seconds > 0.0));
    system.register("Broken", source(|_| panic!("a bug"))).unwrap();
    assert_eq!(gauges()[0], 1.0);
}

#[test]
fn a_letter_that_cannot_be_decoded_is_refused_with_its_line_unless_it_is_in_a_comment() {
    let folder = Folder::new();
    let read = |bytes: &[u8]| JmxExporter::from_file(folder.write("exporter.yaml", bytes));
    assert!(read(b"# caf\xe9\nrules: []").is_ok());
    assert_eq!(read(b"rules:\n- pattern: caf\xe9").unwrap_err().line(), Some(2));
}
