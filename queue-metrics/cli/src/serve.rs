//! `queue-metrics serve`

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Context;
use metrics2::config::MetricsConfig;
use metrics2::http::{Handler, Server};
use metrics2::{Metrics, MetricsSystem, MutableCounterLong, MutableGaugeInt, ProcessMetrics};
use queue_metrics::YuniKornEncoder;
use queue_metrics::events::Replay;
use queue_metrics::http::Routes;

use crate::args::Service;
use crate::input::Input;
use crate::messages::report;
use crate::settings::{SERVICE, Settings};

/// For the sinks, and again for open requests.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The event log that the command reads.
#[derive(Default, Metrics)]
#[metrics(context = "yarn")]
struct EventLog {
    /// Lines applied so far.
    #[metric]
    events: MutableCounterLong,
    /// Lines refused so far.
    #[metric]
    bad_lines: MutableCounterLong,
    /// 1 once the input has ended.
    #[metric]
    ended: MutableGaugeInt,
}

pub(crate) fn run(
    settings: Settings,
    inputs: Vec<Input>,
    address: SocketAddr,
    service: &Service,
) -> anyhow::Result<ExitCode> {
    let config =
        service.metrics_config.as_ref().map(MetricsConfig::from_file).transpose()?.unwrap_or_default();
    let system = MetricsSystem::new(SERVICE);
    let replay = settings.register(&system)?;
    // Keeps the tree registered after the input has ended.
    let tree = replay.tree().clone();
    let log = system.register("EventLog", EventLog::default())?;
    system.register("ProcessMetrics", ProcessMetrics::new(SERVICE))?;

    let (signal, signalled) = mpsc::channel();
    ctrlc::set_handler(move || _ = signal.send(()))?;
    let yunikorn = if service.yunikorn_legacy {
        YuniKornEncoder::new().with_legacy_names()
    } else {
        YuniKornEncoder::new()
    };
    let handler = Routes::new(&tree).with_yunikorn(yunikorn).add_to(Handler::new(&system));
    let server = Server::builder()
        .address(address)
        .start(handler)
        .with_context(|| format!("cannot listen on {address}"))?;
    report(format_args!("serving http://{}/cluster", server.local_addr()));
    // The logger has shown each of them.
    let _problems = system.start(&config)?;

    let checks = service.check;
    // Never joined: it may be waiting for input when the signal comes.
    std::thread::Builder::new()
        .name("events".to_owned())
        .spawn(move || follow(replay, inputs, &log, checks))?;
    signalled.recv()?;
    if !system.stop(STOP_TIMEOUT) {
        report("a sink did not take the last publish in time");
    }
    server.shutdown(STOP_TIMEOUT);
    Ok(ExitCode::SUCCESS)
}

fn follow(mut replay: Replay, inputs: Vec<Input>, log: &EventLog, mut checks: bool) {
    let tree = replay.tree().clone();
    for input in inputs {
        for step in replay.read(input.bytes) {
            match step {
                Ok(step) => {
                    if checks {
                        for finding in tree.audit() {
                            report(format_args!("{}:{}: {finding}", input.name, step.line()));
                            checks = false;
                        }
                    }
                    log.events.incr();
                }
                Err(error) => {
                    report(format_args!("{}:{}: {}", input.name, error.line(), error.reason()));
                    log.bad_lines.incr();
                }
            }
        }
    }
    log.ended.set(1);
}
