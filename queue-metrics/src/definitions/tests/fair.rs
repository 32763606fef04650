use std::io::ErrorKind;

use metrics2::config::{Configuration, XmlFile};

use super::mb_and_cores;
use crate::definitions::QueueDefinitions;
use crate::definitions::error::DefinitionError;
use crate::definitions::fair::{FairQueues, FairShare, Policy};
use crate::model::Resource;

fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<FairQueues, DefinitionError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut configuration = Configuration::new();
    configuration.set("yarn.resource-types", "gpu");
    FairQueues::read(&XmlFile::read(&file)?, &configuration)
}

fn read(body: &str) -> Result<FairQueues, DefinitionError> {
    read_bytes(format!("<allocations>\n{body}</allocations>"))
}

fn queue(name: &str, settings: &[(&str, &str)]) -> String {
    let settings: String = settings.iter().map(|(name, text)| format!("<{name}>{text}</{name}>")).collect();
    format!("<queue name='{name}'>{settings}</queue>")
}

fn shares(body: &str) -> Vec<FairShare> {
    read(body).unwrap().shares(&Resource::new(1000, 100).with("gpu", 8)).split_off(1)
}

#[test]
fn every_spelling_of_a_maximum_says_which_types_it_bounds() {
    for (text, bounds) in [
        ("512 mb, 2 vcores", [Some(512), Some(2), Some(0)]),
        (" 2.9VCORES 5120.5MB ", [Some(5120), Some(2), Some(0)]),
        ("vcores = 3, gpu=0", [None, Some(3), Some(0)]),
        ("50%", [Some(500), Some(50), Some(4)]),
        ("12.5% cpu, 50 % Memory", [Some(500), Some(12), Some(0)]),
        ("memory-mb=40%, gpu=25%", [Some(400), None, Some(2)]),
    ] {
        let share = &shares(&queue("a", &[("maxResources", text)]))[0];
        assert_eq!(["memory-mb", "vcores", "gpu"].map(|name| share.limit.get(name)), bounds, "{text}");
        assert_eq!(share.maximum.memory_mb(), bounds[0].unwrap_or(1000).min(1000), "{text}");
    }
}

#[test]
fn steady_shares_go_by_weight_between_minimum_and_maximum() {
    let queues = [
        queue("a", &[("weight", "3")]),
        queue("b", &[]),
        queue("c", &[("weight", "100"), ("maxResources", "100 mb, 0 vcores")]),
        queue(
            "d",
            &[("weight", "0"), ("minResources", "100 mb, 20 vcores"), ("maxResources", "1 mb, 1 vcores")],
        ),
    ]
    .concat();
    let steady =
        |body: &str| shares(body).iter().map(|share| mb_and_cores(&share.steady)).collect::<Vec<_>>();
    assert_eq!(steady(&queues), [(600, 0), (200, 0), (100, 0), (100, 0)]);
    let dominant = format!("<defaultQueueSchedulingPolicy>DRF</defaultQueueSchedulingPolicy>{queues}");
    assert_eq!(steady(&dominant), [(600, 60), (200, 20), (100, 0), (100, 20)]);
    assert_eq!(shares(&queues)[3].maximum, shares(&queues)[3].minimum);
    assert_eq!(steady(&queue("a", &[("weight", "1e-44")])), [(1000, 0)]);
    assert_eq!(steady(&queue("a", &[("weight", "-1")])), [(0, 0)]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_queues() {
    let text = "<?xml version=\"1.0\"?>\n<allocations>\n<pool name=\" r&amp;é \">\n<maxRunningApps>\n5\n</maxRunningApps>
        <schedulingMode>Fifo</schedulingMode><aclSubmitApps>*</aclSubmitApps></pool>
        <queue name=\"p\" type=\"parent\"/>\n<user name=\"u\"><maxRunningApps>1</maxRunningApps></user>
        <queueMaxAppsDefault>7</queueMaxAppsDefault>\n</allocations>\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [text.to_owned(), format!("\u{feff}{text}"), text.replace('\n', " \r\n\r\n")];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        let FairQueues { outline, queues, .. } = read_bytes(bytes).unwrap();
        let found: Vec<_> = queues
            .iter()
            .enumerate()
            .map(|(at, it)| (outline.path(at), it.is_leaf, it.max_apps, it.policy))
            .collect();
        let parent = |path| (path, false, Some(7), Policy::Fair);
        assert_eq!(found, [parent("root"), ("root.r&é", true, Some(5), Policy::Fifo), parent("root.p")]);
    }
}

#[test]
fn what_yarn_rejects_is_an_error_with_its_line_and_key() {
    let with = |name, text| queue("a", &[(name, text)]);
    for (body, error) in [
        (with("maxResources", "5 gb, 1 vcores"), "root.a.maxResources: expected resources"),
        (with("maxResources", "-5 mb, 1 vcores"), "root.a.maxResources: expected resources"),
        (with("maxResources", "50% memory, 2 vcores"), "root.a.maxResources: expected resources"),
        (with("maxResources", "vcores=1.5"), "root.a.maxResources: expected a type with a whole number"),
        (
            with("maxResources", "vcores=1, memory-mb=5%"),
            "root.a.maxResources: amounts and percentages cannot",
        ),
        (with("maxResources", "fpga=1"), "root.a.maxResources: the type \"fpga\" is not listed"),
        (with("weight", "Infinity"), "root.a.weight: expected a number"),
        (with("maxRunningApps", ""), "root.a.maxRunningApps: expected a whole number"),
        (with("schedulingPolicy", "lifo"), "root.a.schedulingPolicy: expected fair, drf or fifo"),
        (
            "<queue name='a' type='parent'><reservation/></queue>".into(),
            "root.a.reservation: a parent cannot",
        ),
        (
            "<defaultQueueSchedulingPolicy>fifo</defaultQueueSchedulingPolicy>".into(),
            "defaultQueueSchedulingPolicy: FIFO cannot be the default",
        ),
        (queue("a", &[]) + &queue("root", &[]), "no other queue may stand beside `root`"),
        (queue("a.b", &[]), "the name \"a.b\" holds a dot"),
        (with("queue", ""), "root.a: a queue has no name"),
        ("<queue name='a'>".into(), "root.a: ill-formed"),
        ("<x>".repeat(200), "elements nest more than 128 deep"),
    ] {
        let found = read(&body).unwrap_err().to_string();
        assert!(found.contains(&format!(":2: {error}")), "{body}: {found}");
    }
}

#[test]
fn a_file_that_is_missing_or_of_another_kind_or_too_large_is_named_as_such() {
    for (bytes, error) in [
        (b"".to_vec(), "has no `<allocations>`"),
        (b"<configuration/>".to_vec(), "expected `<allocations>`, found `<configuration>`"),
        (b"<allocations><queue name='a'/>".to_vec(), "ends inside an element"),
        (b"<allocations><queue name='\xe9'/></allocations>".to_vec(), "save the file as UTF-8"),
        (format!("<allocations>{}", "<queue name='q'>".repeat(64)).into(), "more than 64 queues deep"),
        (vec![b' '; (16 << 20) + 1], "larger than 16 MiB"),
    ] {
        assert!(read_bytes(bytes).unwrap_err().to_string().contains(error), "{error}");
    }
    let missing = QueueDefinitions::from_fair_file("no/such.xml", &Configuration::new()).unwrap_err();
    assert_eq!(missing.io_kind(), Some(ErrorKind::NotFound));
    assert_eq!((missing.file(), missing.line()), (Some("no/such.xml".as_ref()), None));
    assert_eq!(read_bytes(b"<allocations>\n<queue/></allocations>").unwrap_err().line(), Some(2));
}
