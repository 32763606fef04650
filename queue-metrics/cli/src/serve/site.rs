//! The port: the figures while they are current, and else the reason why they are not.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use metrics2::MetricsSystem;
use metrics2::http::{Handler, JmxExporter, Request, Response, Server, respond};
use queue_metrics::http::Routes;
use queue_metrics::{QueueTree, RMInfo, YuniKornEncoder};

use super::event_log::EventLog;
use crate::settings::Service;

const STOP_TIMEOUT: Duration = Duration::from_secs(5);

const RETRY_AFTER_SECONDS: u16 = 2;

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

pub(super) struct Site {
    server: Server,
    system: MetricsSystem,
    figures: Handler,
    log: Arc<EventLog>,
}

#[derive(Clone)]
pub(super) enum Unready {
    Restoring,
    CatchingUp,
    CannotStore(String),
}

pub(super) fn read_exporter(service: &Service) -> Result<JmxExporter> {
    Ok(service.jmx_exporter.as_ref().map(JmxExporter::from_file).transpose()?.unwrap_or_default())
}

impl Site {
    /// It is not ready at first.
    pub(super) fn open(
        system: &MetricsSystem,
        tree: &QueueTree,
        log: &Arc<EventLog>,
        service: &Service,
        exporter: JmxExporter,
    ) -> Result<Self> {
        let yunikorn = if service.has_yunikorn_legacy_names {
            YuniKornEncoder::new().with_legacy_names()
        } else {
            YuniKornEncoder::new()
        };
        let noticed = Arc::clone(log);
        let routes = Routes::new(tree).with_notices(move || noticed.notices(SystemTime::now()));
        let figures = routes.with_yunikorn(yunikorn).add_to(healthy(system)).with_jmx_exporter(exporter);
        let figures = figures.route("/-/ready", |_| respond(200, PLAIN_TEXT, "queue-metrics is ready.\n"));
        log.catching_up.set(1);
        let server = Server::builder()
            .address(service.address)
            .start(refusing(system, log, Unready::CatchingUp))
            .with_context(|| format!("cannot listen on {}", service.address))?;
        system.register_platform_beans();
        RMInfo::register(system, server.local_addr().to_string());
        Ok(Self { server, system: system.clone(), figures, log: Arc::clone(log) })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.server.local_addr()
    }

    pub(super) fn is_ready(&self) -> bool {
        self.log.catching_up.value() == 0
    }

    pub(super) fn show_figures(&mut self) {
        self.log.catching_up.set(0);
        self.server.set_handler(self.figures.clone());
        // It fails only where nobody listens.
        #[cfg(unix)]
        let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
    }

    pub(super) fn withhold(&mut self, reason: Unready) {
        self.server.set_handler(refusing(&self.system, &self.log, reason));
        self.log.catching_up.set(1);
    }

    pub(super) fn set_exporter(&mut self, exporter: JmxExporter) {
        self.figures = self.figures.clone().with_jmx_exporter(exporter);
        if self.is_ready() {
            self.show_figures();
        }
    }

    pub(super) fn close(self) {
        self.server.shutdown(STOP_TIMEOUT);
    }
}

fn healthy(system: &MetricsSystem) -> Handler {
    Handler::new(system).route("/-/healthy", |_| respond(200, PLAIN_TEXT, "queue-metrics is healthy.\n"))
}

/// Answers 503 on every path but `/-/healthy`.
fn refusing(system: &MetricsSystem, log: &Arc<EventLog>, reason: Unready) -> Handler {
    let log = Arc::clone(log);
    let refuse = move |_: &Request<()>| refusal(&log, &reason);
    let handler = healthy(system).route_below("/", refuse.clone());
    ["/", "/jmx", "/prom", "/metrics"].into_iter().fold(handler, |it, path| it.route(path, refuse.clone()))
}

fn refusal(log: &EventLog, reason: &Unready) -> Response<Vec<u8>> {
    let cause = match reason {
        Unready::Restoring => "The stored state is being loaded.".to_owned(),
        Unready::CatchingUp => format!("The event log's past is being read. {}", log.progress()),
        Unready::CannotStore(failure) => format!("No line is read, because {failure}."),
    };
    let mut response = respond(503, PLAIN_TEXT, format!("The figures are not current yet. {cause}\n"));
    // By the second, a browser asks again until it gets the status page.
    for header in ["retry-after", "refresh"] {
        response.headers_mut().insert(header, RETRY_AFTER_SECONDS.into());
    }
    response
}
