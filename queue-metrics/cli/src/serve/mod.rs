//! `queue-metrics serve`

mod audit;
mod event_log;
#[cfg(unix)]
mod hangup;
mod watcher;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use metrics2::config::MetricsConfig;
use metrics2::http::{Handler, JmxExporter, Server};
use metrics2::{MetricsSystem, ProcessMetrics};
use queue_metrics::http::Routes;
use queue_metrics::{QueueTree, RMInfo, YuniKornEncoder};

use self::audit::Audit;
use self::event_log::EventLog;
use self::watcher::Watcher;
use crate::feed::Sources;
use crate::messages::{self, report};
use crate::settings::{SERVICE, Service, Settings};

/// A paced sink needs seconds for one batch of a large tree.
const SINKS_STOP_TIMEOUT: Duration = Duration::from_secs(30);

const SERVER_STOP_TIMEOUT: Duration = Duration::from_secs(5);

const AUDIT_PERIOD: Duration = Duration::from_secs(1);

/// With it, a sink that sends the rises of counters only remembers those of its first batch.
const BASELINE_KEY: &str = "resourcemanager.sink.*.first_batch_is_baseline";

/// What the main thread waits for. Only it starts and stops the system, so the two cannot cross.
enum Notice {
    Signal,
    /// The reader waits until `resume` is dropped.
    CaughtUp {
        resume: Sender<()>,
    },
}

pub(crate) fn run(settings: &Settings, service: &Service) -> anyhow::Result<ExitCode> {
    let sources = Sources::open(&settings.log)?;
    #[cfg(unix)]
    hangup::keep_ignored()?;
    let config =
        service.metrics_config.as_ref().map(MetricsConfig::from_file).transpose()?.unwrap_or_default();
    let system = MetricsSystem::new(SERVICE);
    let mut replay = settings.register(&system)?;
    let log = system.register("EventLog", EventLog::default())?;
    system.register("ProcessMetrics", ProcessMetrics::new(SERVICE))?;
    log.catching_up.set(sources.catches_up().into());
    let counted = Arc::clone(&log);
    messages::stop_waiting(move |dropped| counted.dropped_messages.incr_by(dropped))?;

    let (notify, notices) = mpsc::channel();
    let signal = notify.clone();
    ctrlc::set_handler(move || _ = signal.send(Notice::Signal))?;
    let server = listen(&system, replay.tree(), Arc::clone(&log), service)?;
    if !sources.catches_up() {
        // The logger has shown each of them.
        let _problems = system.start(&config)?;
    }

    // It also keeps the tree registered after the input has ended.
    let audit = Arc::new(Audit::new(replay.tree().clone(), Arc::clone(&log), settings.checks));
    let mut watcher = Watcher { log: Arc::clone(&log), audit: Arc::clone(&audit), notify };
    // Never joined: it may be waiting for input when the signal comes.
    std::thread::Builder::new()
        .name("events".to_owned())
        .spawn(move || sources.read_into(&mut replay, &mut watcher))?;

    loop {
        match notices.recv_timeout(AUDIT_PERIOD) {
            Ok(Notice::CaughtUp { resume }) => {
                log.catching_up.set(0);
                start_from_baseline(&system, config.clone())?;
                drop(resume);
            }
            Err(RecvTimeoutError::Timeout) => audit.now_and_then(),
            Ok(Notice::Signal) | Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    if !system.stop(SINKS_STOP_TIMEOUT) {
        report("a sink has not received all of the metrics");
    }
    server.shutdown(SERVER_STOP_TIMEOUT);
    Ok(ExitCode::SUCCESS)
}

fn listen(
    system: &MetricsSystem,
    tree: &QueueTree,
    log: Arc<EventLog>,
    service: &Service,
) -> anyhow::Result<Server> {
    let yunikorn = if service.has_yunikorn_legacy_names {
        YuniKornEncoder::new().with_legacy_names()
    } else {
        YuniKornEncoder::new()
    };
    let exporter = service.jmx_exporter.as_ref().map(JmxExporter::from_file).transpose()?.unwrap_or_default();
    let routes = Routes::new(tree).with_notices(move || log.notices(SystemTime::now()));
    let handler = routes.with_yunikorn(yunikorn).add_to(Handler::new(system));
    let handler = handler.with_jmx_exporter(exporter);
    let server = Server::builder()
        .address(service.address)
        .start(handler)
        .with_context(|| format!("cannot listen on {}", service.address))?;
    system.register_platform_beans();
    RMInfo::register(system, server.local_addr().to_string());
    report(format_args!("serving http://{}/cluster", server.local_addr()));
    Ok(server)
}

/// Starts the sinks on the figures so far, which an earlier run of the command has most likely sent already.
fn start_from_baseline(system: &MetricsSystem, mut config: MetricsConfig) -> Result<(), metrics2::Error> {
    if config.get(BASELINE_KEY).is_none() {
        config.set(BASELINE_KEY, ["true"]);
    }
    let _problems = system.start(&config)?;
    system.publish_now();
    Ok(())
}
