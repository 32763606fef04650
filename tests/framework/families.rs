use std::sync::Barrier;
use std::time::Duration;

use allocation_counter::measure;
use metrics2::testing::*;
use metrics2::*;

use crate::Rpc;

#[derive(Labels)]
struct Tenant<'a> {
    user: &'a str,
    port: u16,
}

fn tenant(user: &str) -> Tenant<'_> {
    Tenant { user, port: 80 }
}

#[derive(Default, Metrics)]
#[metrics(context = "web")]
struct Web {
    #[metric]
    open: Family<Tenant<'static>, MutableGaugeLong>,
    #[metric(flatten)]
    rpc: Family<Tenant<'static>, Rpc>,
}

#[test]
fn each_series_is_a_record_with_its_labels_and_the_sources_tags() {
    let web = Web::default();
    web.rpc.get_or_create(&tenant("alice")).calls.incr();
    let records = with_tag("user", "alice", get_metrics(&web));
    assert_counter("Calls", 1, &records);
    assert_tag("port", "80", &records);
    assert_eq!(records[0].context(), "web");
}

#[test]
fn finding_a_series_does_not_allocate() {
    let (web, user) = (Web::default(), String::from("alice"));
    web.open.get_or_create(&tenant(&user)).incr();
    assert_eq!(measure(|| web.open.get_or_create(&tenant(&user)).incr()).count_total, 0);
    assert!(web.open.get(&tenant("bob")).is_none() && web.open.len() == 1);
}

/// metrics-rs/metrics#243
#[test]
fn a_cap_keeps_totals_exact_and_removal_frees_a_place() {
    let web = Web { open: Family::default().with_cap(2), ..Web::default() };
    (0..100).for_each(|user| web.open.get_or_create(&tenant(&user.to_string())).incr());
    assert_gauge("Open", 98, with_tag("user", OVERFLOW, get_metrics(&web)));
    assert!(web.open.remove(&tenant("0")) && !web.open.remove(&tenant("0")));
    web.open.get_or_create(&tenant("new")).incr();
    let records = get_metrics(&web);
    assert_eq!(
        records.iter().filter_map(|record| record.tag("user")).collect::<Vec<_>>(),
        ["1", "new", OVERFLOW]
    );
}

/// apollographql/router#6445
#[test]
fn kept_labels_have_exact_totals_past_the_cap() {
    let web = Web { open: Family::default().with_cap(2).with_kept_labels(["port"]), ..Web::default() };
    let open = |user: &str, port| web.open.get_or_create(&Tenant { user, port });
    for user in 0..3000 {
        open(&user.to_string(), [80, 443, 443][user % 3]).incr();
    }
    web.open.remove(&tenant("0"));
    open("2", 443).decr();
    open(OVERFLOW, 22).incr();
    open("new", 80).incr();
    assert_eq!(measure(|| drop(open("2", 443))).count_total, 0);

    let records = get_metrics(&web);
    let series = records
        .iter()
        .filter_map(|it| Some((it.tag("user")?, it.tag("port")?, it.metric("Open")?.as_i128()?)));
    assert_eq!(
        series.collect::<Vec<_>>(),
        [
            ("1", "443", 1),
            ("new", "80", 1),
            (OVERFLOW, "22", 1),
            (OVERFLOW, "443", 1998),
            (OVERFLOW, "80", 999)
        ]
    );
}

#[test]
fn kept_labels_have_a_cap_of_their_own() {
    let web = Web { open: Family::default().with_cap(0).with_kept_labels(["port"]), ..Web::default() };
    for port in (0..10_005).chain([0]) {
        web.open.get_or_create(&Tenant { user: "ann", port }).incr();
    }
    let records = get_metrics(&web);
    assert_gauge("Open", 2, with_tag("port", "0", &records));
    assert_gauge("Open", 5, with_tag("port", OVERFLOW, &records));
}

/// open-telemetry/opentelemetry-rust#1815
#[test]
fn a_gauge_is_lowered_where_it_was_raised_even_after_a_place_is_freed() {
    let web = Web { open: Family::default().with_cap(1), ..Web::default() };
    let open = |user| web.open.get_or_create(&tenant(user));
    // The first to overflow makes the series, and the second finds it.
    for user in ["ann", "bob", "cy"] {
        open(user).incr();
    }
    open("ann").decr();
    web.open.remove(&tenant("ann"));
    open("bob").decr();
    open("cy").decr();
    assert!(web.open.is_empty());
    assert_eq!(measure(|| drop(open("bob"))).count_total, 0);
    assert_gauge("Open", 0, with_tag("user", OVERFLOW, get_metrics(&web)));

    // Nothing is left to lower.
    open("bob").incr();
    assert_gauge("Open", 1, with_tag("user", "bob", get_metrics(&web)));
}

#[test]
fn after_a_burst_of_overflow_every_new_key_gets_a_freed_place() {
    let family = Family::<Tenant<'static>, MutableGaugeLong>::default().with_cap(1);
    let burst = measure(|| {
        for user in 0..=100_000 {
            family.get_or_create(&tenant(&user.to_string()));
        }
    });
    assert!(burst.bytes_current < 260 << 10, "{burst:?}");
    family.remove(&tenant("0"));
    let placed = (0..1000).map(|user| format!("new{user}")).filter(|user| {
        family.get_or_create(&tenant(user));
        family.remove(&tenant(user))
    });
    assert_eq!(placed.count(), 1000);
}

/// prometheus/client_rust#231
#[test]
fn two_series_can_be_made_in_one_statement() {
    let web = Web::default();
    assert_eq!(
        web.open.get_or_create(&tenant("a")).value() + web.open.get_or_create(&tenant("b")).value(),
        0
    );
    assert_eq!(web.open.len(), 2);
}

/// prometheus/client_rust#102
#[test]
fn threads_that_first_touch_a_series_together_share_it() {
    let (web, start) = (Web::default(), Barrier::new(2));
    let touch = || {
        for user in 0..500 {
            start.wait();
            web.open.get_or_create(&tenant(&user.to_string())).incr();
        }
    };
    std::thread::scope(|scope| drop([scope.spawn(touch), scope.spawn(touch)]));
    assert!((0..500).all(|user| web.open.get_or_create(&tenant(&user.to_string())).value() == 2));
}

#[test]
fn a_series_made_late_has_its_fields_options_and_the_systems_clock() {
    #[derive(Default, Metrics)]
    struct Latency {
        #[metric(interval = 2)]
        read: Family<Tenant<'static>, MutableQuantiles>,
    }
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    system.register("Latency", Latency::default()).unwrap().read.get_or_create(&tenant("alice")).add(9);
    clock.advance(Duration::from_secs(2));
    assert_gauge("Read99thPercentileTime", 9, system.snapshot());
}

#[test]
fn retain_removes_by_label_or_value_and_may_use_the_family() {
    #[derive(Labels)]
    struct Seat {
        queue: &'static str,
        user: &'static str,
    }
    let calls = Family::<Seat, MutableCounterLong>::default().with_cap(3);
    for (queue, user, count) in [("a", "ann", 1), ("b", "ann", 2), ("b", "bob", 0), ("c", "past the cap", 4)]
    {
        calls.get_or_create(&Seat { queue, user }).incr_by(count);
    }
    assert_eq!(calls.get_or_create(&Seat { queue: "c", user: "past the cap" }).value(), 4);
    calls.retain(|labels, count| {
        assert_eq!((labels.get("other"), calls.len()), (None, 3));
        labels.get("queue") == Some("b") && count.value() > 0
    });
    assert_eq!((calls.len(), calls.get(&Seat { queue: "b", user: "ann" }).unwrap().value()), (1, 2));

    let again = Seat { queue: "b", user: "ann" };
    calls.retain(|_, _| {
        calls.remove(&again);
        calls.get_or_create(&again).incr_by(9);
        false
    });
    assert_eq!(calls.get(&again).unwrap().value(), 9);
}

#[derive(Labels)]
struct Request<'a> {
    path: &'a str,
    status: u16,
}

#[derive(Default, Metrics)]
struct Site {
    #[metric]
    requests: Family<Request<'static>, Rpc>,
}

#[test]
fn a_full_family_keeps_the_labels_that_are_not_text_counts_its_overflow_and_recovers() {
    let site = Site::default();
    let count = |path: &str, status| site.requests.get_or_create(&Request { path, status });
    (0..50_000).for_each(|path| count(&path.to_string(), 404).wait.add(1));
    count("/pay", 500).calls.incr();
    let records = get_metrics(&site);
    assert_tag("path", OVERFLOW, with_tag("status", "500", &records));
    assert_counter("RequestsOverflows", 40_001, &records);

    site.requests.retain(|_, _| false);
    count("/pay", 500).calls.incr();
    (0..999).for_each(|path| count(&format!("/{path}"), 200).calls.incr());
    assert_eq!(site.requests.len(), 1000);
}

#[test]
fn where_no_label_is_text_the_widest_gives_way() {
    #[derive(Labels)]
    struct Login {
        user: u64,
        failed: bool,
    }
    let registry = MetricsRegistry::new("Logins");
    let logins =
        registry.insert("Count", Family::<Login, MutableCounterLong>::default().with_cap(0)).unwrap();
    logins.get_or_create(&Login { user: 7, failed: true }).incr();
    assert_tag("user", OVERFLOW, with_tag("failed", "true", get_metrics(&registry)));
}

#[test]
fn a_gauge_that_is_held_through_a_flood_is_lowered_where_it_was_raised_and_new_keys_get_places() {
    let web = Web { open: Family::default().with_cap(1000), ..Web::default() };
    let open = |user: &str| web.open.get_or_create(&tenant(user));
    (0..1000).for_each(|user| drop(open(&user.to_string())));
    open("held").incr();
    (1000..300_000).for_each(|user| drop(open(&user.to_string())));
    web.open.retain(|_, _| false);
    (0..900).for_each(|user| drop(open(&format!("new{user}"))));
    assert!(web.open.len() > 870, "{}", web.open.len());
    open("held").decr();
    assert_gauge("Open", 0, with_tag("user", OVERFLOW, get_metrics(&web)));
    open("held").incr();
    assert_gauge("Open", 1, with_tag("user", "held", get_metrics(&web)));
}
