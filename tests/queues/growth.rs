//! Cost follows the work. Bytes allocated stand in for time, which `benches` measures.

use allocation_counter::measure;

use crate::{MINUTE, Rig, small};

#[track_caller]
fn assert_grows_in_line(job: impl Fn(usize)) {
    let [small, large] = [80, 800].map(|size| measure(|| job(size)).bytes_total);
    assert!(large <= 15 * small, "{small} bytes, and {large} for ten times the work");
}

#[test]
fn a_user_who_always_holds_something_moves_on_through_queues() {
    assert_grows_in_line(|size| {
        let rig = Rig::with(|tree| tree.user_expiry(MINUTE));
        let queue = |number| rig.queue(&format!("root.q{number}"));
        queue(0).allocate_resources("ann", &small(1));
        for number in 0..size {
            queue(number + 1).allocate_resources("ann", &small(1));
            queue(number).release_resources("ann", &small(1));
        }
    });
}

#[test]
fn a_parent_comes_and_goes_with_a_new_child_each_time() {
    assert_grows_in_line(|size| {
        let rig = Rig::new();
        for number in 0..size {
            let child = rig.queue(&format!("root.p.q{number}"));
            rig.tree.remove_queue(child.path()).unwrap();
            rig.tree.remove_queue("root.p").unwrap();
        }
    });
}

#[test]
fn audits_go_on_beside_a_fault_that_no_sum_shows() {
    assert_grows_in_line(|size| {
        let rig = Rig::new();
        rig.queue("root.a.x").allocate_resources("ann", &small(1));
        rig.queue("root.a").release_resources("ann", &small(1));
        for number in 0..size {
            rig.queue("root.b").allocate_resources(&format!("user{number}"), &small(1));
            assert_eq!(rig.findings(), [""; 0]);
        }
    });
}
