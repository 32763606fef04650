//! Resources as Kubernetes writes them.

use metrics2::MetricsSystem;
use queue_metrics::events::Replay;
use queue_metrics::{QueueTree, Resource};

use super::{allocated, allocation, refusal, root_after};

#[test]
fn a_string_under_memory_or_cpu_is_a_quantity() {
    for (memory, bytes) in [
        ("2Gi", 2 << 30),
        ("1.5Gi", 3 << 29),
        ("512Mi", 512 << 20),
        ("2048Ki", 2 << 20),
        ("1Ti", 1 << 40),
        ("1Pi", 1 << 50),
        ("1Ei", 1 << 60),
        ("129M", 129_000_000),
        ("129e6", 129_000_000),
        ("2G", 2_000_000_000),
        ("1E", 1_000_000_000_000_000_000),
        ("128974848", 128_974_848),
        ("0.1Gi", 107_374_183),
        ("107374182400m", 107_374_183),
    ] {
        assert_eq!(allocated(&format!(r#"{{"memory":"{memory}"}}"#)).memory_bytes(), bytes, "{memory}");
    }
    for (cpu, millicores) in
        [("500m", 500), ("2", 2000), ("0.1", 100), (".5", 500), ("1k", 1_000_000), ("2500001n", 3), ("0", 0)]
    {
        assert_eq!(allocated(&format!(r#"{{"cpu":"{cpu}"}}"#)).millicores(), millicores, "{cpu}");
    }
    assert_eq!(allocated(r#"{"gpu":"2k"}"#).get("gpu"), 2000);
    let short = r#"{"op":"set_available_resources","queue":"root","resource":{"memory":"-4Gi","cpu":"-1"}}"#;
    assert_eq!(root_after(short).available_resources(), Resource::new(-4096, -1));
}

#[test]
fn a_declared_type_keeps_its_name() {
    let tree = QueueTree::builder().resource_types(["memory", "cpu"]);
    let mut replay = Replay::new(tree, &MetricsSystem::new("ResourceManager")).unwrap();
    let log = [r#"{"memory":2048,"cpu":"2"}"#, r#"{"memory":"2Gi"}"#].map(allocation).join("\n");
    assert_eq!(replay.read(log.as_bytes()).map(|step| step.is_ok()).collect::<Vec<_>>(), [true, false]);
    let held = replay.tree().queue("root").unwrap().allocated_resources();
    assert_eq!(held, Resource::default().with_exact_name("memory", 2048).with_exact_name("cpu", 2));
}

#[test]
fn a_refused_amount_comes_with_its_remedy() {
    for (resource, remedy) in [
        (r#"{"memory":2048}"#, "`memory` with a bare number has no known unit; write `memory-mb`"),
        (r#"{"memory_mb":2048}"#, "write `memory-mb`"),
        (r#"{"cpu":2}"#, "write `vcores`"),
        (r#"{"vcore":2}"#, "write `vcores`"),
        (r#"{"memory":"2GB"}"#, "such as \"2Gi\""),
        (r#"{"memory":"-2Gi"}"#, "0 or more"),
        (r#"{"memory":"9Ei"}"#, "overflows 64 bits"),
        (r#"{"memory":"2Gi","memory-mb":2048}"#, "not both"),
        (r#"{"cpu":"1","millicores":1000}"#, "not both"),
        (r#"{"vcores":5e-1}"#, "use `millicores`"),
        (r#"{"gpu":0.5}"#, "count it in a smaller unit"),
        (r#"{"gpu":"500m"}"#, "count it in a smaller unit"),
    ] {
        let error = refusal(&allocation(resource));
        assert!(error.contains(remedy) && !error.contains("not declared"), "{resource}: {error}");
    }
}

#[test]
fn a_quantity_may_fill_its_line_and_have_any_exponent() {
    let (zeros, memory) = ("0".repeat(500_000), |text: &str| format!(r#"{{"memory":"{text}"}}"#));
    for (text, bytes) in
        [(&*format!("{zeros}2.{zeros}Ki"), 2048), ("1e-99999999999", 1), ("0e99999999999", 0)]
    {
        assert_eq!(allocated(&memory(text)).memory_bytes(), bytes);
    }
    for text in [&format!("1{zeros}Ei"), "1e99999999999"] {
        assert!(refusal(&allocation(&memory(text))).contains("overflows 64 bits"));
    }
}

#[test]
fn text_after_a_huge_exponent_is_no_number() {
    for resource in [r#"{"memory":"1e-99999999999x"}"#, r#"{"memory-mb":"0e99999999999 MB"}"#] {
        assert!(refusal(&allocation(resource)).contains("expected"), "{resource}");
    }
}
