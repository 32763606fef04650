//! What rotation and crashes leave in a log.

use std::io::{self, Read};

use super::{LOG, allocation, refusal, replayed};

#[test]
fn a_hole_of_any_length_is_skipped() {
    let clean = replayed(LOG.as_bytes());
    let (before, after) = LOG.split_at(LOG.find('\n').unwrap() + 1);
    for length in [1, 4096, 3 << 20] {
        let hole = || io::repeat(0).take(length);
        let log = hole().chain(before.as_bytes()).chain(hole()).chain(after.as_bytes()).chain(hole());
        assert_eq!(replayed(log), clean, "{length}");
    }
}

#[test]
fn a_hole_ends_the_line_that_it_cuts() {
    let log = br#"{"op":"add_qu"#.chain(io::repeat(0).take(3 << 20)).chain(LOG.as_bytes()).chain(&b"bad"[..]);
    let (document, errors) = replayed(log);
    assert_eq!(document, replayed(LOG.as_bytes()).0);
    assert!(
        matches!(&errors[..], [cut, bad] if cut.starts_with("line 1: ") && bad.starts_with("line 8: ")),
        "{errors:?}"
    );
}

#[test]
fn a_line_that_was_cut_short_does_not_take_the_next_with_it() {
    let next = allocation(r#"{"gpu":1}"#);
    let clean = replayed(next.as_bytes()).0;
    let whole = LOG.lines().nth(2).unwrap().as_bytes();
    for length in 1..whole.len() {
        let (document, errors) = replayed(whole[..length].chain(next.as_bytes()));
        assert!(matches!(&errors[..], [error] if error.contains("was cut short")), "{length}: {errors:?}");
        assert_eq!(document, clean, "{length}");
    }
}

#[test]
fn a_line_that_lacks_only_its_end_is_applied_and_so_is_the_next() {
    assert_eq!(replayed(LOG.replacen('\n', "", 1).as_bytes()), replayed(LOG.as_bytes()));
}

#[test]
fn an_event_after_other_text_is_not_picked_out() {
    assert!(refusal(&format!("INFO {}", allocation("{}"))).contains("expected a JSON object"));
}
