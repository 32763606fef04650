use super::{Log, START};

#[test]
fn a_bad_line_gets_its_cause_and_changes_nothing() {
    let mut log = Log::of(&[START]);
    let before = log.everything();
    let (tags, long) = (format!("{:?}", ["t"; 101]), "x".repeat(4097));
    for (fields, cause) in [
        (r#""set_node","node":"n2""#, "the node `n2` is not known, and its first line needs `resource`"),
        (r#""set_node","node":"","resource":{}"#, "`node`: expected an id"),
        (r#""set_node","node":"n1","state":"gone""#, "expected one of active,"),
        (&format!(r#""set_node","node":"n1","report":"{long}""#), "`report`: longer than 4096 bytes"),
        (r#""set_app","app":"a2","user":"ann","state":"new""#, "needs `queue`"),
        (r#""set_app","app":"a2","queue":"root.new","state":"new""#, "needs `user`"),
        (r#""set_app","app":"a2","queue":"root.new","user":"ann""#, "needs `state`"),
        (
            r#""set_app","app":"a1","queue":"root.new","user":"bob""#,
            "is `ann`'s, and an app's user never changes",
        ),
        (
            r#""set_app","app":"a1","state":"running","progress":50"#,
            "`progress`: expected a fraction from 0 to 1",
        ),
        (r#""set_app","app":"a1","priority":3000000000"#, "`priority`: expected a 32-bit"),
        (&format!(r#""set_app","app":"a1","tags":{tags}"#), "more than 100 tags"),
        (
            r#""set_container","container":"c2","state":"running""#,
            "the container `c2` is not known, and its first line needs `app`",
        ),
        (r#""set_container","container":"c2","app":"a1","state":"running""#, "needs `resource`"),
        (r#""set_container","container":"c2","app":"a1","resource":{}"#, "needs `state`"),
        (
            r#""set_container","container":"c2","app":"a9","resource":{},"state":"pending""#,
            "the app `a9` is not known",
        ),
        (
            r#""set_container","container":"c1","app":"a9""#,
            "is of the app `a1`, and a container's app never changes",
        ),
        (r#""set_container","container":"c1","state":"running","node":"n9""#, "the node `n9` is not known"),
        (r#""set_container","container":"c1","count":9000000000000"#, "overflows 64 bits"),
        (r#""set_container","container":"c1","resource":{"vcores":-1}"#, "expected 0 or more"),
        (r#""end_restate""#, "has no `begin_restate` before it"),
        (r#""remove_queue","queue":"root.etl""#, "cannot be removed while it has apps"),
        (r#""add_latency","kind":"lunch","millis":1"#, "expected one of am_launch,"),
    ] {
        let error = log.try_apply(&format!(r#"{{"op":{fields},"at":5000}}"#)).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(log.everything(), before, "{fields}");
    }
}

#[test]
fn every_id_and_text_of_a_state_line_has_a_limit() {
    let mut log = Log::of(&[START]);
    let before = log.everything();
    for (thing, fields, limit) in [
        (r#""set_node""#, &["node"][..], 1024),
        (r#""set_node","node":"n1""#, &["partition", "rack"], 1024),
        (r#""set_app""#, &["app"], 1024),
        (r#""set_app","app":"a1""#, &["user", "name", "type", "tags"], 1024),
        (r#""set_app","app":"a1""#, &["url"], 4096),
        (r#""set_container""#, &["container"], 1024),
        (r#""set_container","container":"c1""#, &["app", "node", "partition"], 1024),
    ] {
        for field in fields {
            let line = format!(r#"{{"op":{thing},"{field}":"{}"}}"#, "x".repeat(limit + 1));
            let error = log.try_apply(&line).unwrap_err();
            assert!(error.contains(&format!("`{field}`: longer than {limit} bytes")), "{error}");
        }
    }
    assert_eq!(log.everything(), before);
}

#[test]
fn lines_about_an_ended_app_or_the_end_of_an_unknown_container_change_nothing() {
    let mut log = Log::of(&[START, r#"{"op":"set_app","app":"a1","state":"killed"}"#]);
    let before = log.everything();
    log.apply(r#"{"op":"set_app","app":"a1","state":"running"}"#);
    log.apply(START.lines().last().unwrap());
    log.apply(r#"{"op":"set_container","container":"c1","state":"running"}"#);
    log.apply(r#"{"op":"set_container","container":"c7","app":"a9","state":"preempted"}"#);
    assert_eq!(log.everything(), before);
}
