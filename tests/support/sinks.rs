//! Sinks and listeners that show what was sent.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use metrics2::sink::SinkMemory;
use metrics2::testing::{get_counter, get_metrics};
use metrics2::{MetricsRecord, MetricsSink, MetricsSystem, Snapshot};

use crate::PATIENCE;

/// Publishes, waits for the sinks, and checks that the flush fails if and only if a batch is counted as lost.
#[track_caller]
pub fn publish_and_flush(system: &MetricsSystem) -> Snapshot {
    let stats = system.source("MetricsSystem,sub=Stats").unwrap();
    let lost = || get_counter("DroppedPubAll", get_metrics(&stats));
    let before = lost();
    let batch = system.publish_now();
    assert_eq!(system.flush(PATIENCE), lost() == before);
    batch
}

/// Passes each batch on once `gate` has allowed it.
pub struct Probe<G> {
    batch: Vec<MetricsRecord>,
    batches: Sender<Vec<MetricsRecord>>,
    gate: G,
}

pub fn probe() -> (impl MetricsSink, Receiver<Vec<MetricsRecord>>) {
    gated_probe(|| Ok(()))
}

pub fn gated_probe<G: FnMut() -> io::Result<()> + Send>(gate: G) -> (Probe<G>, Receiver<Vec<MetricsRecord>>) {
    let (batches, received) = mpsc::channel();
    (Probe { batch: Vec::new(), batches, gate }, received)
}

impl<G: FnMut() -> io::Result<()> + Send> MetricsSink for Probe<G> {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.batch.push(record.clone());
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let batch = std::mem::take(&mut self.batch);
        (self.gate)()?;
        _ = self.batches.send(batch);
        Ok(())
    }
}

/// It keeps every context but `process`. Clones share one text, as processes do.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    text: Arc<Mutex<Option<String>>>,
    pub is_full: Arc<AtomicBool>,
}

impl SinkMemory for Memory {
    fn keeps(&self, context: &str) -> bool {
        context != "process"
    }

    fn load(&mut self) -> Option<String> {
        self.text.lock().unwrap().clone()
    }

    fn store(&mut self, text: &str) -> io::Result<()> {
        if self.is_full.load(Relaxed) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        *self.text.lock().unwrap() = Some(text.to_owned());
        Ok(())
    }
}

pub struct UdpListener(UdpSocket);

impl UdpListener {
    pub fn bind() -> Self {
        Self::bind_to(0)
    }

    pub fn bind_to(port: u16) -> Self {
        let socket = UdpSocket::bind(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// Everything sent so far. An empty datagram to itself marks the end.
    pub fn received(&self) -> Vec<Vec<u8>> {
        self.0.send_to(&[], self.0.local_addr().unwrap()).unwrap();
        let mut buffer = vec![0; 1 << 16];
        let next = || {
            Some(self.0.recv(&mut buffer).unwrap())
                .filter(|&length| length > 0)
                .map(|it| buffer[..it].to_vec())
        };
        std::iter::from_fn(next).collect()
    }

    pub fn received_text(&self) -> Vec<String> {
        self.received().into_iter().map(|datagram| String::from_utf8(datagram).unwrap()).collect()
    }

    pub fn received_lines(&self) -> Vec<String> {
        self.received_text().iter().flat_map(|datagram| datagram.lines()).map(str::to_owned).collect()
    }
}
