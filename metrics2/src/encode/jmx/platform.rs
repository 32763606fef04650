//! The attributes of Java's `Runtime` and `OperatingSystem` beans that any process has.

use std::num::NonZero;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use metrics_process::collector::collect;
use parking_lot::Mutex;
use sysinfo::System;

use super::Attributes;
use crate::metric::process::is_a_limit;

/// Loads are measured over at least this long, so that two readers do not leave each other a moment's noise.
const MIN_LOAD_WINDOW: Duration = Duration::from_secs(1);

pub(crate) fn runtime() -> impl Fn(&mut Attributes) + Send + Sync {
    let (registered, now) =
        (Instant::now(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
    let started = collect().start_time_seconds.map_or(now, Duration::from_secs).min(now);
    move |bean| {
        // Not from the wall clock: monitors take a fall in the uptime for a restart.
        let uptime = now - started + registered.elapsed();
        bean.number("StartTime", started.as_millis() as u64).number("Uptime", uptime.as_millis() as u64);
    }
}

pub(crate) fn operating_system() -> impl Fn(&mut Attributes) + Send + Sync {
    let machine = Mutex::new(Machine::new());
    move |bean| {
        let process = collect();
        let processors = std::thread::available_parallelism().ok();
        if let Some(processors) = processors {
            bean.number("AvailableProcessors", processors.get());
        }
        if let Some(seconds) = process.cpu_seconds_total {
            bean.number("ProcessCpuTime", (seconds * 1e9) as u64);
        }
        if let Some(open) = process.open_fds {
            bean.number("OpenFileDescriptorCount", open);
        }
        if let Some(limit) = process.max_fds.filter(is_a_limit) {
            bean.number("MaxFileDescriptorCount", limit);
        }
        let mut machine = machine.lock();
        machine.measure_loads(process.cpu_seconds_total, processors);
        machine.fill(bean);
    }
}

struct Machine {
    system: System,
    window_start: Instant,
    /// The process's, at the start of the window.
    cpu_seconds: Option<f64>,
    /// From 0 to 1, over the last whole window.
    process_load: Option<f64>,
    system_load: Option<f64>,
}

impl Machine {
    fn new() -> Self {
        let mut system = System::new();
        system.refresh_cpu_usage();
        let cpu_seconds = collect().cpu_seconds_total;
        Self { system, window_start: Instant::now(), cpu_seconds, process_load: None, system_load: None }
    }

    fn measure_loads(&mut self, cpu_seconds: Option<f64>, processors: Option<NonZero<usize>>) {
        let window = self.window_start.elapsed();
        if window < MIN_LOAD_WINDOW {
            return;
        }
        let used = cpu_seconds.zip(self.cpu_seconds).map(|(now, before)| now - before);
        self.process_load = used.zip(processors).map(|(used, processors)| {
            (used / window.as_secs_f64() / processors.get() as f64).clamp(0.0, 1.0)
        });
        self.system.refresh_cpu_usage();
        self.system_load = sysinfo::IS_SUPPORTED_SYSTEM
            .then(|| (f64::from(self.system.global_cpu_usage()) / 100.0).clamp(0.0, 1.0));
        (self.window_start, self.cpu_seconds) = (Instant::now(), cpu_seconds);
    }

    fn fill(&mut self, bean: &mut Attributes) {
        for (name, load) in [("ProcessCpuLoad", self.process_load), ("SystemCpuLoad", self.system_load)] {
            if let Some(load) = load {
                bean.number(name, load);
            }
        }
        if sysinfo::IS_SUPPORTED_SYSTEM {
            self.system.refresh_memory();
            bean.number("SystemLoadAverage", System::load_average().one)
                .number("TotalPhysicalMemorySize", self.system.total_memory())
                .number("FreePhysicalMemorySize", self.system.free_memory())
                .number("TotalSwapSpaceSize", self.system.total_swap())
                .number("FreeSwapSpaceSize", self.system.free_swap());
        }
    }
}
