//! The names that the pages mention in prose or in a table, and that no example shows.
//!
//! **These functions are only compiled.** Each calls the names of one page as a program would, and the types on its
//! `let`s pin what they return. What the calls do is tested elsewhere.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use metrics2::config::{ConfigError, Configuration, MetricsConfig};
use metrics2::facade::Recorder;
use metrics2::families::Families;
use metrics2::http::{Handler, Request, respond};
use metrics2::sink::{FileSink, GangliaSink, GraphiteSink, Retry, RollingFileSink, SinkOptions};
use metrics2::*;
use queue_metrics::events::{LogError, Replay, Step, TimeUnit};
use queue_metrics::http::Routes;
use queue_metrics::*;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Labels)]
struct Call<'a> {
    queue: &'a str,
    status: u16,
    is_retry: bool,
    kind: Kind,
}

#[derive(LabelValue)]
enum Kind {
    Read,
}

#[derive(Default, Metrics)]
struct Inner {
    #[metric]
    calls: MutableCounterLong,
}

/// The guide's table of types, and the keys in the documentation of the derive.
#[derive(Metrics)]
#[metrics(name = "Every", about = "Every kind of field", context = "test", crate = metrics2)]
#[metric(counter, method = get_total)]
#[metric(tag, method = role)]
struct Every {
    #[metric]
    counter_int: MutableCounterInt,
    #[metric]
    gauge_double: MutableGaugeDouble,
    #[metric]
    gauge_float: MutableGaugeFloat,
    #[metric]
    gauge_long: MutableGaugeLong,
    #[metric]
    stat: MutableStat,
    #[metric(inverse, interval = SECOND)]
    quantiles: MutableQuantiles,
    #[metric]
    rates: MutableRates,
    #[metric(interval = 300)]
    rolling: MutableRollingAverages,
    #[metric(gauge, int)]
    small: i64,
    #[metric(counter)]
    atomic: std::sync::atomic::AtomicU64,
    #[metric(tag)]
    kind: Kind,
    #[metric(tag)]
    is_active: bool,
    #[metric(tag, display)]
    peer: Option<std::net::SocketAddr>,
    #[metric(flatten)]
    optional: Option<Inner>,
    #[metric(flatten)]
    by_call: Family<Call<'static>, Inner>,
}

impl Every {
    fn get_total(&self) -> u64 {
        0
    }

    fn role(&self) -> &str {
        "leader"
    }
}

fn guide_metrics(every: &Every) {
    every.counter_int.incr_by(1);
    every.gauge_double.set(0.5_f64);
    every.gauge_float.set(0.5_f32);
    every.gauge_long.incr_by(2_i64);
    every.gauge_long.decr_by(1_i64);
    every.stat.add_many(2_u64, 10);
    every.rolling.add("key", SECOND);
    let _: [MutableHistogram; 2] =
        [MutableHistogram::linear(0.0, 1.0, 8_u16), MutableHistogram::exponential(1.0, 2.0, 8_u16)];
    let _: OwnedTimer<MutableRate> = Arc::new(MutableRate::new()).time_owned();
    let _: Unit = Unit::Bytes;

    let family: Family<Call<'static>, MutableCounterLong> = Family::default().with_kept_labels(["queue"]);
    let _: Arc<MutableCounterLong> =
        family.get_or_create(&Call { queue: "etl", status: 200, is_retry: false, kind: Kind::Read });
    family.clear();
}

fn guide_system(system: &MetricsSystem, clock: impl Clock) -> Outcome {
    static GLOBAL: LazyLock<MetricsSystem> = LazyLock::new(|| MetricsSystem::new("Service"));
    let _: MetricsSystem = MetricsSystem::with_clock("Service", clock);
    let _: Arc<Inner> = system.register("Inner", Inner::default())?;
    let _: [Snapshot; 2] = [system.snapshot(), system.publish_now()];
    let _: Vec<ConfigError> = system.start(&MetricsConfig::default())?.into();
    let _: [bool; 3] = [system.flush(SECOND), system.stop(SECOND), system.shutdown(SECOND)];
    Ok(())
}

struct Refusing;

impl MetricsSink for Refusing {
    fn put_metrics(&mut self, _: &MetricsRecord) -> io::Result<()> {
        Err(Retry::After(SECOND).because("busy"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Err(Retry::Never.because("refused"))
    }
}

fn configuration(system: &MetricsSystem, xml: &Configuration) -> Outcome {
    system.add_sink("own", Refusing, SinkOptions::new())?;
    system.add_sink("file", FileSink::new("metrics.out"), SinkOptions::new())?;
    system.add_sink("rolling", RollingFileSink::new("metrics", "service"), SinkOptions::new())?;
    system.add_sink("graphite", GraphiteSink::new("localhost", 2003_u16), SinkOptions::new())?;
    system.add_sink("ganglia", GangliaSink::new("localhost", 8649_u16), SinkOptions::new())?;
    let _: Filter = Filter::regex().include("Apps.*")?;
    let _: Result<QueueTreeBuilder, ConfigError> = QueueTree::builder().configure(xml);
    Ok(())
}

fn bridges(system: &MetricsSystem) -> Outcome {
    let recorder: Arc<Recorder> =
        system.register("Facade", Recorder::new().with_bounds([0.1, 1.0]).with_cap(100_usize))?;
    metrics::with_local_recorder(&*recorder, || ());
    metrics_0_24::with_local_recorder(&*recorder, || ());
    Ok(())
}

fn http_and_jmx_exporter(system: &MetricsSystem, tree: &QueueTree) {
    let _: Handler = Handler::new(system)
        .route_families("/families", |_: &mut Families| Ok(()))
        .route_below("/below", |_: &Request<()>| respond(200, "text/plain", "text"));
    system.register_platform_beans();
    let routes: Routes = Routes::new(tree).with_rm_info(RMInfo::register(system, "rm1:8032"));
    routes.set_tree(tree);
}

fn queue_tree(tree: &QueueTree) {
    let _: QueueTreeBuilder =
        QueueTree::builder().scheduler(Scheduler::Fifo).lean(true).wait_buckets([SECOND]);
    let _: Option<QueueMetrics> = tree.get("root");
    let _: Result<(), queue_metrics::Error> = tree.remove_queue("root.etl");
    let _: &ClusterMetrics = tree.cluster();
    tree.cluster().add_latency(Latency::Scheduling, SECOND);
    let _: String = YuniKornEncoder::new().with_resource_name("yarn.io/gpu", "nvidia.com/gpu").encode(tree);
    tree.unregister();
}

fn tracking_handles(queue: &QueueMetrics, node: &TrackedNode, size: &Resource) {
    fn owned_and_send<T: Send + 'static>(_: T) {}

    let app: TrackedApp = queue.track(App::new("app_1", "alice"));
    let containers = Containers::each(2, size.clone());
    let mut request: queue_metrics::Request = app.request(2, size);
    request.grow(2_u64);
    request.cancel(1_u64);
    let _: Option<Allocation> = request.allocate_on_with_locality(node, 1_u64, Locality::Rack);
    let mut allocation: Allocation = app.allocate(&containers);
    let _: Option<Allocation> = allocation.split_off(1_u64);
    allocation.resize(size);
    allocation.preempt(SECOND);
    for place in [app.partition("gpu"), app.on(node)] {
        let _: (queue_metrics::Request, Allocation, Reservation) =
            (place.request(1, size), place.allocate(&containers), place.reserve(size));
    }
    let reservation: Reservation = app.reserve(size);
    owned_and_send((app.allocate(&containers), request, reservation, app));
}

fn plain_calls(queue: &QueueMetrics, app: &App, size: &Resource) {
    queue.submit_app(app);
    queue.reject_app(app);
    queue.submit_app_attempt(app);
    queue.run_app_attempt(app);
    queue.finish_app_attempt(app);
    for state in [FinalState::Completed, FinalState::Failed, FinalState::Killed] {
        queue.finish_app(app, state);
    }
    let _: Result<(), queue_metrics::Error> = queue.move_app(app, queue);
    queue.activate_app("alice");
    queue.deactivate_app("alice");
    queue.incr_active_users();
    queue.decr_active_users();
    queue.preempt_container(size, SECOND);
    let _: (Option<FSQueueMetrics>, Option<CSQueueMetrics>) = (queue.fair(), queue.capacity());

    let containers = Containers::each(1, size.clone()).leave_pending();
    macro_rules! on_each {
        ($($place:expr),*) => {$(
            $place.incr_pending_resources("alice", &containers);
            $place.decr_pending_resources("alice", &containers);
            $place.allocate_resources("alice", &containers);
            $place.release_resources("alice", &containers);
            $place.resize_container("alice", size, size);
            $place.reserve_resource("alice", size);
            $place.unreserve_resource("alice", size);
            $place.set_available_resources(size);
            $place.set_available_resources_to_user("alice", size);
            $place.set_guaranteed_resources(size);
            $place.set_max_resources(size);
            $place.set_limit(size);
            let _: [i64; 2] = [$place.allocated_mb(), $place.allocated_vcores()];
        )*};
    }
    on_each!(queue, queue.partition("gpu"));
    let _: Resource = Resource::new(i64::MAX, i64::MAX) - size + size;
}

fn apps_and_nodes(tree: &QueueTree, queue: &QueueMetrics, node: &TrackedNode, size: &Resource) {
    let _: (Option<AppInfo>, Vec<AppInfo>) = (tree.app("app_1"), tree.apps().collect());
    let _: (Option<NodeInfo>, Vec<NodeInfo>, NodeInfo) =
        (tree.node("n1"), tree.nodes().collect(), node.info());
    let user = queue.user("alice");
    let _: [i64; 4] = [user.allocated_mb(), user.allocated_vcores(), user.pending_mb(), user.apps_running()];
    let now = tree.snapshot();
    let _: (&str, &str, &str) = (&now.queues[0].path, now.apps[0].id(), now.nodes[0].id());
    for row in tree.usage() {
        let _: (String, Option<String>, u64, f64) =
            (row.queue, row.user, row.apps_submitted, row.resource_seconds.hours("vcores"));
        let _: [Option<Duration>; 2] = [row.mean_app_wait, row.mean_container_wait];
    }
    use NodeState::*;
    for state in [Active, Decommissioning, Unhealthy, Decommissioned, Lost, Rebooted, Shutdown] {
        node.set_state(state);
    }
    node.set_capability(size);
    node.set_partition("gpu");
}

fn queue_files(xml: &Configuration) {
    let _: Result<QueueDefinitions, DefinitionError> =
        QueueDefinitions::from_fair_file("conf/fair-scheduler.xml", xml);
}

fn event_log(replay: Replay) -> Outcome {
    let mut replay: Replay = replay.ignoring_unknown_fields().with_time_unit(TimeUnit::Seconds);
    for step in replay.read(io::stdin()) {
        let step: Result<Step, LogError> = step;
        let _: Vec<&str> = step?.warnings().collect();
    }
    Ok(())
}
