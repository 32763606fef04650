//! Who holds what a starved queue lacks.

use queue_metrics::{App, GB, Resource};

use crate::site::{Reader, Site};
use crate::{assert_has, one, size};

crate::in_markup_and_chromium! {
    the_queues_above_their_guarantee_are_named_with_their_largest,
    only_the_same_partition_and_type_count,
    a_queue_without_a_guarantee_is_covered_by_its_parents,
    a_queue_that_holds_too_much_is_not_starved,
}

fn holders(site: &mut Site, query: &str) -> String {
    site.read(query, "starved").split_once(" 0 s ").unwrap().1.to_owned()
}

fn the_queues_above_their_guarantee_are_named_with_their_largest(reader: Reader) {
    let mut site = Site::new(reader);
    for queue in ["poor", "big", "big.rich", "fair", "little"] {
        site.queue(&format!("root.{queue}")).set_guaranteed_resources(&size(10));
    }
    let apps = [
        ("big.rich", "a1", "ann", 9),
        ("big.rich", "a2", "bob", 8),
        ("big.rich", "a3", "bob", 7),
        ("big.rich", "a4", "cy", 2),
        ("big.rich", "a5", "di", 1),
        ("fair", "a6", "ed", 10),
        ("little", "a7", "flo", 12),
    ];
    let _held = apps.map(|(queue, id, user, amount)| {
        let app = site.queue(&format!("root.{queue}")).track(App::new(id, user));
        (app.allocate(&one(size(amount))), app)
    });
    let app = site.queue("root.poor").track(App::new("waits", "gus"));
    let _request = app.request(1, &size(4));
    let expected = "root.big.rich holds 17 GB, 17 cores more than it is due \
        Users: bob 15 GB, 15 cores; ann 9 GB, 9 cores; cy 2 GB, 2 cores \
        Apps: a1 9 GB, 9 cores; a2 8 GB, 8 cores; a3 7 GB, 7 cores \
        root.little holds 2 GB, 2 cores more than it is due Users: flo 12 GB, 12 cores Apps: a7 12 GB, 12 cores";
    for query in ["", "queue=root.poor", "view=starved", "q=poor"] {
        assert_eq!(holders(&mut site, query), expected);
    }
    for queue in ["x", "y", "z"] {
        site.queue(&format!("root.{queue}")).allocate_resources("hal", &one(size(1)));
    }
    assert!(holders(&mut site, "").ends_with("Users: hal 1 GB, 1 core and 2 more"));
}

fn only_the_same_partition_and_type_count(reader: Reader) {
    let mut site = Site::new(reader);
    let gpus = |count| Resource::default().with("gpu", count);
    site.queue("root.poor").partition("red").set_guaranteed_resources(&gpus(4));
    let app = site.queue("root.poor").track(App::new("waits", "gus"));
    let _request = app.partition("red").request(1, &gpus(1));
    let [wide, narrow] = ["wide", "narrow"].map(|it| site.queue("root.rich").track(App::new(it, it)));
    let _elsewhere = (wide.allocate(&one(gpus(50))), wide.partition("red").allocate(&one(size(50))));
    assert_eq!(holders(&mut site, ""), "No queue is above its guarantee in this.");

    let _here =
        [(&wide, 1), (&narrow, 2)].map(|(app, count)| app.partition("red").allocate(&one(gpus(count))));
    let largest = "narrow 2 gpu; wide 50 GB, 50 cores, 1 gpu";
    let expected = format!("root.rich holds 3 gpu with no guarantee Users: {largest} Apps: {largest}");
    assert_eq!(holders(&mut site, ""), expected);
}

fn a_queue_without_a_guarantee_is_covered_by_its_parents(reader: Reader) {
    let mut site = Site::new(reader);
    for queue in ["root.poor", "root.team"] {
        site.queue(queue).set_guaranteed_resources(&size(10));
    }
    let app = site.queue("root.poor").track(App::new("waits", "gus"));
    let _request = app.request(1, &size(4));
    site.queue("root.team.dev").allocate_resources("ann", &one(size(10)));
    assert_eq!(holders(&mut site, ""), "No queue is above its guarantee in this.");
    site.queue("root.team.dev").allocate_resources("ann", &one(size(1)));
    assert!(holders(&mut site, "").starts_with("root.team.dev holds 11 GB, 11 cores with no guarantee"));
}

fn a_queue_that_holds_too_much_is_not_starved(reader: Reader) {
    let mut site = Site::new(reader);
    let _handles = [("root.poor", 1), ("root.rich", 90)].map(|(queue, gigabytes)| {
        site.queue(queue).set_guaranteed_resources(&size(10));
        let app = site.queue(queue).track(App::new(queue, "ann"));
        (app.allocate(&one(Resource::new(gigabytes * GB, 1))), app.request(1, &size(1)), app)
    });
    assert_eq!(site.read("queue=root.rich", "starved"), "");
    assert_has(&holders(&mut site, ""), &["root.rich holds 80 GB more than it is due"]);
}
