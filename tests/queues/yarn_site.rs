use metrics2::MetricsSystem;
use metrics2::config::Configuration;
use queue_metrics::{App, QueueTree, Scheduler};

use crate::Rig;

const CLASS: &str = "yarn.resourcemanager.scheduler.class";
const BUCKETS: &str = "yarn.resourcemanager.metrics.runtime.buckets";

fn configuration(settings: &[(&str, &str)]) -> Configuration {
    let mut configuration = Configuration::new();
    settings.iter().for_each(|(key, value)| configuration.set(key, *value));
    configuration
}

#[test]
fn the_scheduler_decides_user_metrics_unless_they_are_set() {
    for (settings, scheduler, has_users) in [
        (&[][..], Scheduler::Capacity, false),
        (&[(CLASS, "\n  a.b.FairScheduler ")], Scheduler::Fair, true),
        (
            &[(CLASS, "fifoscheduler"), ("yarn.scheduler.capacity.user-metrics.enable", " TRUE")],
            Scheduler::Fifo,
            true,
        ),
    ] {
        let system = MetricsSystem::new("ResourceManager");
        let tree =
            QueueTree::builder().configure(&configuration(settings)).unwrap().register(&system).unwrap();
        tree.queue("root").unwrap().submit_app(&App::new("app", "alice"));
        assert_eq!(
            (tree.scheduler(), system.source("QueueMetrics,q0=root,user=alice").is_some()),
            (scheduler, has_users)
        );
    }
}

#[test]
fn resource_types_and_buckets_show_from_the_start() {
    let settings = configuration(&[("yarn.resource-types", " gpu,, fpga "), (BUCKETS, "300, 5")]);
    let rig = Rig::with(|tree| tree.configure(&settings).unwrap());
    rig.queue("root");
    assert_eq!(
        ["AllocatedResource.gpu", "PendingResource.fpga", "running_5", "running_300"]
            .map(|it| rig.gauge("", it)),
        [0; 4]
    );
}

#[test]
fn a_bad_value_names_its_key() {
    let many = (0..257).map(|number| format!("r{number},")).collect::<String>();
    for setting in [(CLASS, "a.b.Other"), (BUCKETS, "0,60"), (BUCKETS, "1h"), ("yarn.resource-types", &many)]
    {
        assert_eq!(
            QueueTree::builder().configure(&configuration(&[setting])).unwrap_err().key(),
            Some(setting.0)
        );
    }
}
