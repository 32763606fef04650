use queue_metrics::{App, Containers, Node, Resource, Scheduler};

use crate::{Rig, size};

#[test]
fn resources_add_and_subtract_owned_or_borrowed() {
    let (gpu, plain) = (size(2).with("gpu", 1), size(3));
    assert_eq!(&gpu + &plain, size(5).with("gpu", 1));
    assert_eq!(plain.clone() - &gpu, size(1).with("gpu", -1));
    assert_eq!(&plain + gpu.clone() - gpu, plain);
}

#[test]
fn a_resource_fits_only_where_every_type_that_it_needs_does() {
    let room = size(4).with("gpu", 1);
    assert!(size(4).with("gpu", 1).fits_in(&room));
    for too_large in [Resource::exact((4 << 30) + 1, 0), Resource::exact(0, 4001), size(1).with("fpga", 1)] {
        assert!(!too_large.fits_in(&room), "{too_large}");
    }
    assert!(size(1).fits_in(&size(1).with("gpu", -1)));
}

#[test]
fn a_resource_is_shown_and_serialized_without_rounding() {
    for (resource, text, json) in [
        (size(2).with("gpu", 1), "2048 MB, 2 vcores, 1 gpu", r#"{"memory-mb":2048,"vcores":2,"gpu":1}"#),
        (Resource::exact(5, 1500), "5 bytes, 1500 millicores", r#"{"memory-bytes":5,"millicores":1500}"#),
        (
            Resource::new(i64::MAX, 0),
            "unbounded MB, 0 vcores",
            r#"{"memory-mb":9223372036854775807,"vcores":0}"#,
        ),
    ] {
        assert_eq!(
            (resource.to_string(), serde_json::to_string(&resource).unwrap()),
            (text.into(), json.into())
        );
        assert_eq!(serde_json::from_str::<Resource>(json).unwrap(), resource);
    }
    let twice = serde_json::from_str::<Resource>(r#"{"vcores":1,"millicores":1}"#).unwrap_err();
    assert!(twice.to_string().contains("not both"));
}

#[test]
fn a_ban_on_a_type_survives_serde() {
    let json = serde_json::to_string(&size(1).with("gpu", 0)).unwrap();
    let queue = Rig::new().queue("root");
    queue.set_limit(&serde_json::from_str(&json).unwrap());
    assert_eq!(queue.limit_of("gpu"), Some(0));
}

#[test]
fn parts_of_a_core_show_in_millicores() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let (queue, part) = (rig.queue("root.a"), |millicores| Resource::exact(0, millicores));
    let _node = rig.tree.track_node(Node::new("n1", part(3700))).unwrap();
    queue.set_guaranteed_resources(&part(250));
    let app = queue.track(App::new("app", "ann"));
    let _held = (app.allocate(&Containers::each(1, part(500))), app.request(1, &part(900)));
    for keys in ["", ",q1=a", ",q1=a,user=ann"] {
        let names = ["AllocatedVCores", "AllocatedMillicores", "PendingVCores", "PendingMillicores"];
        assert_eq!(names.map(|name| rig.gauge(keys, name)), [0, 500, 0, 900], "{keys}");
    }
    assert_eq!(
        (rig.gauge("", "AvailableMillicores"), rig.gauge(",q1=a", "GuaranteedMillicores")),
        (3200, 250)
    );
    assert_eq!(rig.cluster_gauge("CapabilityMillicores"), 3700);
}

#[test]
fn memory_is_memory_and_cpu_is_cpu() {
    for (memory, cpu) in [("memory", "cpu"), ("Memory", "CPUs"), ("mem", "cores"), ("MEMORY-MB", "vCores")] {
        let resource = Resource::default().with(memory, 2048).with(cpu, 2);
        assert_eq!((&resource, resource.get(memory), resource.get(cpu)), (&size(2), 2048, 2));
    }
    assert_eq!(serde_json::from_str::<Resource>(r#"{"memory":2048,"cpu":2}"#).unwrap(), size(2));

    let rig = Rig::new();
    rig.queue("root")
        .allocate_resources("ann", &Containers::each(1, Resource::default().with("memory", 2048)));
    rig.pass(3600);
    assert_eq!(rig.gauge("", "AllocatedMB"), 2048);
    assert_eq!(rig.queue("root").resource_seconds().hours("memory"), 2048.0);
}

#[test]
fn a_declared_type_can_still_be_called_cpu() {
    let rig = Rig::with(|tree| tree.resource_types(["cpu"]));
    let resource = size(1).with_exact_name("cpu", 7);
    rig.queue("root").allocate_resources("ann", &Containers::each(1, resource.clone()));
    rig.pass(2);
    assert_eq!(["AllocatedVCores", "AllocatedResource.cpu"].map(|name| rig.gauge("", name)), [1, 7]);
    assert_eq!((resource.get("cpu"), rig.queue("root").resource_seconds().get("cpu")), (7, 14));
    assert!(!resource.fits_in(&size(100)));
    assert_eq!(
        serde_json::from_str::<Resource>(&serde_json::to_string(&resource).unwrap()).unwrap(),
        resource
    );
}

#[test]
fn limits_and_what_is_available_tell_that_type_from_the_cores() {
    let rig = Rig::with(|tree| tree.resource_types(["cpu"]));
    let _node = rig.tree.track_node(Node::new("n1", size(8).with_exact_name("cpu", 3))).unwrap();
    let root = rig.queue("root");
    root.allocate_resources("ann", &Containers::each(1, size(1)));
    assert_eq!(root.available_resources(), size(7).with_exact_name("cpu", 3));
    assert_eq!(["memory", "vcores", "cpu"].map(|name| rig.limits()[0].get(name)), [8192, 8, 3].map(Some));
}
