//! Lines that are not one JSON object.

use super::{LOG, allocation, refusal, replayed};

#[test]
fn the_error_names_the_cause_and_the_remedy() {
    let utf16_without_bom: String = allocation("{}").chars().flat_map(|letter| [letter, '\0']).collect();
    for (line, cause, remedy) in [
        (r#"[{"op":"snapshot"}]"#, "an array", "jq -c '.[]'"),
        ("[", "an array", "jq -c '.[]'"),
        ("{", "pretty-printed", "jq -c ."),
        (r#"{ "op": "snapshot","#, "pretty-printed", "jq -c ."),
        (r#"  "op": "snapshot","#, "pretty-printed", "jq -c ."),
        (&allocation(r#"{"gpu":NaN}"#), "NaN", "null"),
        (&allocation(r#"{"gpu": -Infinity}"#), "Infinity", "9223372036854775807"),
        (&allocation(r#"{"gpu":Infinity}"#), "Infinity", "9223372036854775807"),
        (&allocation("[2048]"), "expected an object", "memory-mb"),
        ("{'op': 'snapshot'}", "single quotes", "json.dumps"),
        (&utf16_without_bom, "NUL", "UTF-8"),
    ] {
        let error = refusal(line);
        assert!(error.contains(cause) && error.contains(remedy), "{line}: {error}");
    }
}

#[test]
fn events_without_line_feeds_between_them_are_pointed_out() {
    for (separator, cause) in [("\r", "a carriage return alone"), ("", "several objects")] {
        let errors = replayed(LOG.replace('\n', separator).as_bytes()).1;
        assert!(errors[0].contains(cause) && errors[0].contains("jq -c ."), "{errors:?}");
    }
}
