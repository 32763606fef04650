use std::time::Duration;

use metrics2::MetricsSystem;
use metrics2::config::{ConfigError, MetricsConfig};
use proptest::prelude::*;
use support::{as_people_save, seeded};

use crate::Folder;

fn read(contents: impl AsRef<[u8]>) -> Result<MetricsConfig, ConfigError> {
    MetricsConfig::from_file(Folder::new().write("metrics.properties", contents))
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let text =
        "*.period=30\n# a note\nbase : /var/é\nrm.sink.s.list=${base}/a, b\\,c,\\\n  d\nrm.sink.s.on true\n";
    for (way, bytes) in as_people_save(text).into_iter().chain([
        ("CR", text.replace('\n', "\r").into()),
        ("case", text.replace("rm.sink.s", "RM.Sink.S").into()),
    ]) {
        let config = read(bytes).unwrap();
        let sink = config.sinks("Rm").next().unwrap();
        assert_eq!(sink.get_list("list"), ["/var/é/a", "b,c", "d"], "{way}");
        assert_eq!(
            (sink.get_bool("on").unwrap(), config.period("rm").unwrap()),
            (Some(true), Duration::from_secs(30)),
            "{way}"
        );
    }
}

#[test]
fn a_repeated_key_appends_and_an_empty_one_blocks_the_fallback() {
    let config =
        read("*.k=wide\n*.e=wide\np.sink.s.k=1\np.sink.s.k=2\np.sink.s.e=\n*.sink.other.class=FileSink")
            .unwrap();
    let sinks: Vec<_> = config.sinks("p").collect();
    assert_eq!(
        (sinks.len(), sinks[0].get("k"), sinks[0].get_list("k").len(), sinks[0].get("e")),
        (1, Some("1"), 2, None)
    );
}

#[test]
fn the_prefixs_own_file_comes_first_in_any_folder() {
    let (first, second) = (Folder::new(), Folder::new());
    let period = || {
        MetricsConfig::find_in("NameNode", &[first.0.path(), second.0.path()])
            .unwrap()
            .period("namenode")
            .unwrap()
            .as_secs()
    };
    assert_eq!(period(), 10);
    for (folder, name, seconds) in
        [(&second, "", 1), (&first, "", 2), (&second, "-namenode", 3), (&first, "-namenode", 4)]
    {
        folder.write(&format!("hadoop-metrics2{name}.properties"), format!("*.period={seconds}"));
        assert_eq!(period(), seconds);
    }
}

#[test]
fn includes_are_relative_to_their_file() {
    let folder = Folder::new();
    folder.write("sub/inner.properties", "include=last.properties\nincludeoptional=none");
    folder.write("sub/last.properties", "a=${b}");
    let config =
        MetricsConfig::from_file(folder.write("top", "dir=sub\ninclude=${dir}/inner.properties\nb=1"))
            .unwrap();
    assert_eq!(config.get("a").unwrap(), ["1"]);
}

#[test]
fn an_include_may_be_a_file_uri() {
    let folder = Folder::new();
    let (first, second) = (folder.write("first", "a=1"), folder.write("second", "b=2"));
    let config =
        read(format!("include=file:{}\nincludeoptional=file://{}", first.display(), second.display()));
    assert_eq!(config.unwrap().keys().collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let doubling: String =
        (0..19).map(|level| format!("k{level}={}\n", format!("${{k{}}}", level + 1).repeat(9))).collect();
    let keys: String = (0..10_001).map(|number| format!("k{number}=\n")).collect();
    for (contents, cause) in [
        (&b"a=1\nb=\\u12"[..], ":2: `\\u` needs four hex digits"),
        (b"a\0=\x001\0", ":1: this is not UTF-8"),
        (b"a=${b}\nb=${a}", ":1: a: its variables form a cycle"),
        (b"include=none", ":1: cannot include"),
        (b"include=metrics.properties", "is there a cycle?"),
        (doubling.as_bytes(), "expand to more than 16 MiB"),
        (keys.as_bytes(), ":10001: more than 10000 keys"),
        (format!("a={}", ",".repeat(200_000)).as_bytes(), "more than 100000 values"),
        (&vec![b'#'; 17 << 20], "larger than 16 MiB"),
    ] {
        let error = read(contents).unwrap_err().to_string();
        assert!(error.contains("metrics.properties") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_key_that_is_repeated_without_a_value_counts_among_the_values() {
    assert!(read("k\n".repeat(100_001)).unwrap_err().to_string().contains("more than 100000 values"));
}

#[test]
fn the_variables_of_includes_and_values_share_one_limit() {
    // `${b}` is 4 MiB of variables that come to nothing.
    let nothing = format!("{0}=\na=${{{0}}}\nb={1}\n", "e".repeat(1 << 20), "${a}".repeat(4));
    assert!(read(format!("{nothing}includeoptional=${{b}}${{b}}none")).is_ok());
    for rest in
        ["includeoptional=${b}${b}none\n".repeat(2), "includeoptional=${b}${b}none\nc=${b}".to_owned()]
    {
        let outcome = read(format!("{nothing}{rest}"));
        assert!(outcome.is_err_and(|error| error.to_string().contains("more than 16 MiB")), "{rest}");
    }
}

#[test]
fn a_key_with_a_star_counts_for_each_sink_and_source() {
    let lines = |line: &str, count: usize| {
        String::from_iter((0..count).map(|number| line.replace('#', &number.to_string()) + "\n"))
    };
    let (options, long) = (lines("*.option#=1", 1000), format!("*.option={}\n", "x".repeat(1 << 20)));
    assert!(read(lines("p.sink.s#.a=1\np.sink.s#.b=1", 100) + &options).is_ok());
    for contents in [
        lines("p.sink.s#.a=1", 101) + &options,
        lines("p.source.s#.metric.filter.include=a", 101) + &options,
        lines("p.sink.s#.a=1", 17) + &long,
    ] {
        let outcome = read(&contents).map(drop);
        assert!(outcome.is_err_and(|error| error.to_string().contains("for each of the")), "{contents:.50}");
    }
}

#[test]
fn a_bad_value_names_its_file_and_key() {
    for (class, line, cause) in [
        ("FileSink", "*.period=0", "*.period: expected whole seconds above 0"),
        ("FileSink", "*.period=10 # note", "found \"10 # note\""),
        ("FileSink", "p.sink.s.queue.capacity=0", "p.sink.s.queue.capacity"),
        ("FileSink", "p.sink.s.retry.backoff=1", "a factor above 1"),
        ("FileSink", "p.sink.s.metric.filter.include=[a", "never closed"),
        ("FileSink", "p.sink.s.record.filter.include.tags=a", "expected Tag:pattern"),
        ("GraphiteSink", "p.sink.s.server_port=70000\np.sink.s.server_host=127.0.0.1", "expected a port"),
        ("RollingFileSystemSink", "p.sink.s.roll-interval=30s", "minutes, hours or days"),
        ("RollingFileSystemSink", "p.sink.s.basepath=hdfs://cluster/logs", "only a local folder"),
        ("GangliaSink31", "p.sink.s.datagrams_per_second=0\np.sink.s.servers=127.0.0.1:1", "above 0"),
        ("GangliaSink31", "p.sink.s.servers=127.0.0.1:x", "host:port"),
        ("GangliaSink31", "p.sink.s.slope=m=steep\np.sink.s.servers=127.0.0.1:1", "zero, positive"),
    ] {
        let problems =
            MetricsSystem::new("p").start(&read(format!("p.sink.s.class={class}\n{line}")).unwrap()).unwrap();
        let [problem] = &problems[..] else { panic!("{line}: {problems:?}") };
        assert!(
            problem.to_string().contains("metrics.properties:2: ") && problem.to_string().contains(cause),
            "{problem}"
        );
    }
    let missing = MetricsSystem::new("p").start(&read("p.sink.s.class=StatsDSink").unwrap()).unwrap();
    assert_eq!((missing[0].key(), missing[0].line()), (Some("p.sink.s.server.host"), Some(1)));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_text_is_read_or_refused_with_a_line(text in r"(p\.sink\.|source\.|\.metric\.filter\.include|\$\{|\\u00|[aAİ.*=:, {}#\\\n\r]){0,24}") {
        match read(&text) {
            Ok(config) => {
                prop_assert!(config.keys().all(|key| config.get(key).is_some()));
                prop_assert!(MetricsSystem::new("p").start(&config).unwrap().iter().all(|problem| problem.key().is_some()));
            }
            Err(error) => prop_assert!(error.line().is_some()),
        }
    }

    #[test]
    fn any_escaped_value_comes_back(value in r"[a-z][^\x00\u{fffd}$]{0,8}[a-z]") {
        let escaped: String = value.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let config = read(format!("k={escaped}"))?;
        prop_assert_eq!(config.get("k").unwrap(), [value]);
    }
}
