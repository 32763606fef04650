//! Numbers, ids and nulls, as programs write them.

use proptest::prelude::*;
use support::seeded;

use super::{allocated, allocation, refusal, replayed, root_after};

#[test]
fn a_whole_number_is_read_however_it_is_spelled() {
    for spelling in
        ["2048.0", "2048.000000", "2.048e3", "2.048E3", "2.048e+03", "204800e-2", r#""2048""#, r#""2048.0""#]
    {
        let held = allocated(&format!(r#"{{"memory-mb":{spelling},"vcores":{spelling},"gpu":{spelling}}}"#));
        assert_eq!((held.memory_mb(), held.vcores(), held.get("gpu")), (2048, 2048, 2048), "{spelling}");
    }
    for zero in ["-0", "-0.0", "0e999999999999", "0E-8"] {
        assert!(allocated(&format!(r#"{{"gpu":{zero}}}"#)).is_zero(), "{zero}");
    }
    let long_zeros = format!(r#"{{"gpu":9007199254740993.{}}}"#, "0".repeat(100));
    assert_eq!(allocated(&long_zeros).get("gpu"), 9_007_199_254_740_993);
}

#[test]
fn every_field_that_is_a_number_takes_those_spellings() {
    let log = |[count, ratio, seconds, millis]: [&str; 4]| {
        let lines = format!(
            r#"{{"op":"incr_pending_resources","queue":"root","user":"a","containers":{count},"each":{{}}}}
            {{"op":"set_max_apps","queue":"root","value":{count}}}
            {{"op":"set_ratio","queue":"root","kind":"used_capacity","value":{ratio}}}
            {{"op":"preempt_container","queue":"root","resource":{{"vcores":2}},"seconds":{seconds}}}
            {{"op":"add_first_allocation_delay","queue":"root","millis":{millis}}}"#
        );
        replayed(lines.as_bytes())
    };
    let clean = log(["30", "0.5", "1.5", "220"]);
    assert!(clean.1.is_empty());
    assert_eq!(log(["3e1", "5E-1", "15e-1", "2.2e2"]), clean);
    assert_eq!(log([r#""30""#, r#""0.5""#, r#""1.5""#, r#""220""#]), clean);
    assert_eq!(log(["30.00", "0.50", r#""1.500s""#, r#""0.220s""#]), clean);
    assert_eq!(log(["30", "0.5", "1.4999999999999998", "220.00000000000003"]), clean);
    assert!(log(["30", "0.5", "1.5", "220.5"]).0.contains("DelayAvgTime\":220.5"));
}

#[test]
fn a_number_that_is_not_whole_is_never_rounded() {
    for (amount, cause) in [
        ("2048.0000000000000000000000001", "is not whole"),
        ("1e-999999999999", "is not whole"),
        ("1e999999999999", "overflows 64 bits"),
        ("9.3e18", "overflows 64 bits"),
        ("-1e0", "0 or more"),
        (r#""1,024""#, "expected a whole number"),
        (r#""""#, "expected a whole number"),
        (r#""NaN""#, "expected a whole number"),
        ("true", "expected a whole number"),
    ] {
        let error = refusal(&allocation(&format!(r#"{{"memory-bytes":{amount}}}"#)));
        assert!(error.contains(cause), "{amount}: {error}");
    }
}

#[test]
fn an_id_that_is_a_number_is_the_same_as_its_digits_in_quotes() {
    let root = root_after(
        r#"{"op":"submit_app_attempt","queue":"root","user":1001}
        {"op":"run_app_attempt","queue":"root","user":1001,"app":18446744073709551615}
        {"op":"finish_app_attempt","queue":"root","user":"1001","app":"18446744073709551615"}
        {"op":"submit_app_attempt","queue":"root","user":1001}
        {"op":"run_app_attempt","queue":"root","user":1001,"app":1.2e3}
        {"op":"finish_app_attempt","queue":"root","user":1001.0,"app":1200}
        {"op":"add_queue","queue":7}
        {"op":"snapshot","label":1}
        {"op":"reserve_resource","queue":"root","user":1001,"partition":7,"resource":{}}"#,
    );
    assert_eq!((root.apps_running(), root.apps_pending()), (0, 0));
    assert_eq!(root.partition("7").reserved_containers(), 1);
}

#[test]
fn an_id_that_may_have_lost_digits_is_refused() {
    for id in ["1.7672544e+18", "1.5"] {
        let error = refusal(&format!(r#"{{"op":"run_app_attempt","queue":"root","user":"a","app":{id}}}"#));
        assert!(error.contains("write it as a string"), "{error}");
    }
}

#[test]
fn null_is_absent_everywhere() {
    let line = r#"{"op":"allocate_resources","queue":"root","user":"ann","containers":1,"decr_pending":false,
        "each":{"vcores":1,"millicores":null,"gpu":null,"fpga":null},"total":null,"app":null,"at":null}"#;
    let clean = replayed(allocation(r#"{"vcores":1}"#).as_bytes());
    assert_eq!(replayed(line.replace('\n', "").as_bytes()), clean);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_point_may_stand_anywhere(amount in 1..=i64::MAX, place in any::<prop::sample::Index>()) {
        let digits = amount.to_string();
        let (before, after) = digits.split_at(1 + place.index(digits.len()));
        let held = allocated(&format!(r#"{{"gpu":{before}.{after}0e{}}}"#, after.len()));
        prop_assert_eq!(held.get("gpu"), amount);
    }
}
