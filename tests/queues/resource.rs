use queue_metrics::Resource;

use crate::size;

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
    let queue = crate::Rig::new().queue("root");
    queue.set_limit(&serde_json::from_str(&json).unwrap());
    assert_eq!(queue.limit_of("gpu"), Some(0));
}
