mod of_clock {
    fn main() {
        use metrics2::{ManualClock, MetricsSystem};
        use std::time::{Duration, UNIX_EPOCH};

        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("Test", clock.clone());
        clock.advance(Duration::from_secs(5));
        assert_eq!(system.clock().now(), UNIX_EPOCH + Duration::from_secs(5));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_collector {
    fn main() {
        use metrics2::MetricsCollector;

        let mut collector = MetricsCollector::new();
        collector.add_record("Disk").tag("Mount", "/data").counter("Reads", 7_u64).gauge("FreeMB", 512);
        assert_eq!(collector.records()[0].tag("Mount"), Some("/data"));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_config_properties {
    fn main() {
        let mut config = metrics2::config::MetricsConfig::new();
        config.set("*.sink.graphite.class", ["org.apache.hadoop.metrics2.sink.GraphiteSink"]);
        config.set("namenode.sink.graphite.server_port", ["2003"]);

        let sink = config.sinks("NameNode").next().unwrap();
        assert_eq!((sink.name(), sink.get("server_port")), ("graphite", Some("2003")));
        assert_eq!(config.sinks("DataNode").count(), 0);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_config_xml {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("yarn-site.xml");
        std::fs::write(
            &file,
            r#"
    <configuration>
      <property><name>hour</name><value>60</value></property>
      <property name="buckets" value="${hour}, 300" final="true"/>
    </configuration>"#,
        )?;

        let mut configuration = metrics2::config::Configuration::new();
        configuration.add_file(&file)?;
        assert_eq!(configuration.get_int("hour")?, Some(60));
        assert_eq!(configuration.get_list("buckets")?.unwrap(), ["60", "300"]);
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_derive {
    fn main() {
        use metrics2::testing::{assert_counter, assert_gauge, assert_tag, get_metrics};
        use metrics2::{Metrics, MutableGaugeLong, MutableStat};

        #[derive(Default, Metrics)]
        #[metrics(name = "Cache", context = "storage")]
        #[metric("Entries held", gauge, method = entries)]
        struct CacheMetrics {
            #[metric(tag)]
            tier: String,
            /// Memory in use.
            #[metric]
            used_mb: MutableGaugeLong,
            #[metric("Size of a read", sample_name = "Reads", value_name = "Bytes", extended)]
            read: MutableStat,
            #[metric(counter)]
            evictions: u64,
            keys: Vec<String>,
        }

        impl CacheMetrics {
            fn entries(&self) -> usize {
                self.keys.len()
            }
        }

        let cache = CacheMetrics { tier: "ssd".into(), evictions: 2, ..Default::default() };
        cache.read.add(512);

        let metrics = get_metrics(&cache);
        assert_tag("Tier", "ssd", &metrics);
        assert_gauge("UsedMB", 0, &metrics);
        assert_gauge("ReadMaxBytes", 512.0, &metrics);
        assert_counter("Evictions", 2, &metrics);
        assert_gauge("Entries", 0, &metrics);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_facade {
    fn main() -> Result<(), metrics2::Error> {
        let system = metrics2::MetricsSystem::new("Service");
        metrics2::facade::Recorder::new().with_bounds_for("reply_bytes", [1e3, 1e6]).install(&system)?;
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        crate::in_a_process_of_its_own(module_path!(), || main().unwrap());
    }
}

mod of_families {
    fn main() {
        use metrics2::MetricValue;
        use metrics2::families::{Families, Kind};

        let mut families = Families::new();
        if let Some(jobs) = families.family("jobs_waiting", Kind::Gauge, "Jobs that wait.") {
            families.add(jobs, [("queue", "batch")], &MetricValue::GaugeLong(3));
        }
        let text = metrics2::prometheus::Text::new(families).to_string();
        assert!(text.ends_with("jobs_waiting{queue=\"batch\"} 3\n"));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_filter {
    fn main() -> Result<(), metrics2::Error> {
        let filter = metrics2::Filter::glob().include("Apps{Running,Pending}")?.exclude("Apps*")?;
        assert!(filter.accepts("AppsRunning") && filter.accepts("AllocatedMB"));
        assert!(!filter.accepts("AppsKilled"));
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_http {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::http::{Handler, Request};

        let handler = Handler::new(&metrics2::MetricsSystem::new("NameNode"));
        let response = handler.handle(&Request::get("/jmx?qry=Hadoop:*").body(())?);
        assert_eq!(response.status(), 200);
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_http_parts {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::http::{Handler, Parts, Request, respond};

        let handler = Handler::new(&metrics2::MetricsSystem::new("NameNode")).route_parts("/blocks", |_| {
            let blocks = [7, 9];
            let parts = Parts::new(blocks.len(), move |index, text| {
                text.extend(format!("{}\n", blocks[index]).bytes())
            });
            respond(200, "text/plain", []).map(|_| parts)
        });
        assert_eq!(handler.handle(&Request::get("/blocks").body(())?).body(), b"7\n9\n");
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_http_server {
    fn main() -> Result<(), std::io::Error> {
        use metrics2::http::{Handler, Server};

        let system = metrics2::MetricsSystem::new("NameNode");
        let server = Server::builder().start(Handler::new(&system))?;
        println!("see http://{}/jmx", server.local_addr());
        assert!(server.shutdown(std::time::Duration::from_secs(5)));
        Ok::<(), std::io::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_info_1 {
    fn main() {
        use metrics2::MetricsInfo;

        let info = MetricsInfo::new("Read", "Size of a read").with_value_name("Bytes").extended();
        assert_eq!(info.name(), "Read");
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_info_2 {
    fn main() {
        let disk = metrics2::MetricsInfo::new("Disk", "Disk space");
        let free = disk.part(&["Free", "MB"], "unused");
        assert_eq!((free.name(), free.description()), ("DiskFreeMB", "Disk space (unused)"));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_jmx_1 {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{MetricsRegistry, MetricsSystem, MutableCounterLong};

        let system = MetricsSystem::new("NameNode");
        let rpc = system.register("Rpc", MetricsRegistry::new("Rpc"))?;
        rpc.insert("Calls", MutableCounterLong::new())?.incr();

        let json = metrics2::jmx::encode(&system.snapshot());
        assert!(
            json.starts_with(r#"{"beans":[{"name":"Hadoop:service=NameNode,name=Rpc","modelerType":"Rpc","#)
        );
        assert!(json.contains(r#""Calls":1}"#));
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_jmx_2 {
    fn main() -> Result<(), metrics2::Error> {
        let system = metrics2::MetricsSystem::new("NameNode");
        system.register("Rpc,port=8020", metrics2::MetricsRegistry::new("Rpc"))?;

        let answer = metrics2::jmx::query(&system.snapshot(), "Hadoop:name=Rpc,*");
        assert_eq!(answer.status(), 200);
        assert!(answer.body().contains(r#""modelerType" : "Rpc,port=8020""#));
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_jmx_exporter {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::http::{Handler, JmxExporter, Request};
        use metrics2::{MetricsRegistry, MetricsSystem, MutableCounterLong};

        let system = MetricsSystem::new("NameNode");
        system
            .register("Rpc", MetricsRegistry::new("Rpc"))?
            .insert("Calls", MutableCounterLong::new())?
            .incr();

        let handler =
            Handler::new(&system).with_jmx_exporter(JmxExporter::from_yaml("lowercaseOutputName: true")?);
        let response = handler.handle(&Request::get("/jmx/metrics").body(())?);
        assert!(response.body().ends_with(b"hadoop_namenode_calls{name=\"Rpc\"} 1\n"));
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_lib_1 {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{Metrics, MetricsSystem, MutableCounterLong};

        #[derive(Default, Metrics)]
        #[metrics(context = "dfs")]
        struct DataNode {
            /// Bytes written to disk.
            #[metric]
            bytes_written: MutableCounterLong,
        }

        let system = MetricsSystem::new("DataNode");
        let node = system.register("Activity", DataNode::default())?;
        node.bytes_written.incr_by(4096);

        let text = metrics2::prometheus::encode(&system.snapshot());
        assert!(text.contains("data_node_bytes_written{"));
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_lib_2 {
    fn main() {
        use metrics2::{LabelValue, Labels};

        #[derive(LabelValue)]
        enum Outcome {
            Served,
            #[label(name = "timed-out")]
            TimedOut,
        }

        #[derive(Labels)]
        struct Call {
            outcome: Outcome,
        }

        Outcome::TimedOut.with_text(|text| assert_eq!(text, "timed-out"));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_counter {
    fn main() {
        let bytes = metrics2::MutableCounterLong::new();
        bytes.incr_by(4095);
        bytes.incr();
        assert_eq!(bytes.value(), 4096);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_counter_double {
    fn main() {
        let seconds = metrics2::MutableCounterDouble::new();
        seconds.incr_by(0.25);
        seconds.incr();
        assert_eq!(seconds.value(), 1.25);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_family_1 {
    fn main() {
        use metrics2::testing::{assert_counter, get_metrics, with_tag};
        use metrics2::{Family, Labels, Metrics, MutableCounterLong};

        #[derive(Labels)]
        struct Call<'a> {
            method: &'a str,
            status: u16,
        }

        #[derive(Default, Metrics)]
        struct Http {
            #[metric]
            requests: Family<Call<'static>, MutableCounterLong>,
        }

        let http = Http::default();
        let method = String::from("GET");
        http.requests.get_or_create(&Call { method: &method, status: 200 }).incr();
        assert_counter("Requests", 1, with_tag("method", "GET", get_metrics(&http)));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_family_2 {
    fn main() {
        #[derive(metrics2::Labels)]
        struct Call {
            queue: &'static str,
        }
        let calls: metrics2::Family<Call, metrics2::MutableCounterLong> = Default::default();
        calls.get_or_create(&Call { queue: "etl" }).incr();
        calls.retain(|labels, _calls| labels.get("queue") != Some("etl"));
        assert!(calls.is_empty());
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_gauge {
    fn main() {
        let connections = metrics2::MutableGaugeLong::new();
        connections.set(5);
        connections.decr();
        assert_eq!(connections.value(), 4);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_histogram {
    fn main() {
        let sizes = metrics2::MutableHistogram::new([1024.0, 65536.0]);
        sizes.add(512);
        sizes.add(4096);
        let buckets: Vec<(f64, u64)> = sizes.value().buckets().collect();
        assert_eq!(buckets, [(1024.0, 1), (65536.0, 2), (f64::INFINITY, 2)]);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric {
    fn main() {
        use metrics2::{Metrics, MetricsInfo, MutableMetric, RecordBuilder};
        use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

        #[derive(Default)]
        struct Peak(AtomicI64);

        impl MutableMetric for Peak {
            fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
                record.gauge(info.part(&["Peak"], "highest so far"), self.0.load(Relaxed));
            }
        }

        #[derive(Default, Metrics)]
        struct Pool {
            #[metric]
            connections: Peak,
        }

        let pool = Pool::default();
        pool.connections.0.fetch_max(9, Relaxed);
        metrics2::testing::assert_gauge("ConnectionsPeak", 9, metrics2::testing::get_metrics(&pool));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_owned_timer {
    fn main() {
        use metrics2::{MutableRate, OwnedTimer};
        use std::sync::Arc;

        #[derive(Default)]
        struct Rpc {
            wait: MutableRate,
        }

        let rpc = Arc::new(Rpc::default());
        let timer = OwnedTimer::new(Arc::clone(&rpc), |rpc, elapsed| rpc.wait.add(elapsed));
        std::thread::spawn(move || drop(timer)).join().unwrap();
        assert_eq!(rpc.wait.count(), 1);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_quantiles {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{ManualClock, Metrics, MetricsSystem, MutableQuantiles};
        use std::time::Duration;

        #[derive(Default, Metrics)]
        struct Disk {
            #[metric(value_name = "Latency", interval = 60)]
            sync: MutableQuantiles,
        }

        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("DataNode", clock.clone());
        let disk = system.register("Disk", Disk::default())?;
        for millis in 1..=100 {
            disk.sync.add(millis);
        }
        clock.advance(Duration::from_secs(60));
        metrics2::testing::assert_gauge("Sync99thPercentileLatency", 99, system.snapshot());
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_metric_rates {
    fn main() {
        let calls = metrics2::MutableRates::new();
        calls.add("getFile", 3);
        assert_eq!(calls.get_or_create("getFile").count(), 1);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_registry {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{MetricsInfo, MetricsRegistry, MutableCounterLong, MutableStat};

        let registry = MetricsRegistry::new("Volumes");
        registry.set_context("dfs");
        let reads = registry.insert(format!("Disk{}Reads", 1), MutableCounterLong::new())?;
        registry.insert(MetricsInfo::new("Sync", "Time to sync").extended(), MutableStat::new())?;
        reads.incr();

        assert_eq!(registry.get::<MutableCounterLong>("Disk1Reads").unwrap().value(), 1);
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_metric_sample {
    fn main() {
        let sync = metrics2::MutableRate::new();
        {
            let _timer = sync.time();
            // the work to be timed
        }
        assert_eq!(sync.count(), 1);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_stat {
    fn main() {
        use std::time::Duration;

        let sync = metrics2::MutableStat::new();
        sync.add(3);
        sync.add(Duration::from_micros(1500));
        assert_eq!((sync.count(), sync.mean()), (2, 2.25));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_metric_tag {
    fn main() {
        use metrics2::{Metrics, MutableTag};

        #[derive(Default, Metrics)]
        struct NameNode {
            #[metric(tag, name = "HAState")]
            state: MutableTag,
        }

        let node = NameNode::default();
        node.state.set("active");
        metrics2::testing::assert_tag("HAState", "active", metrics2::testing::get_metrics(&node));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_process {
    fn main() -> Result<(), metrics2::Error> {
        let system = metrics2::MetricsSystem::new("DataNode");
        system.register("ProcessMetrics", metrics2::ProcessMetrics::new("DataNode"))?;
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_prometheus_1 {
    fn main() {
        let mut collector = metrics2::MetricsCollector::new();
        collector.add_record("Rpc").tag("Port", "8020").counter(("Calls", "Calls served"), 3_u64);
        assert_eq!(
            metrics2::prometheus::encode(&collector),
            "# HELP rpc_calls Calls served\n# TYPE rpc_calls counter\nrpc_calls{port=\"8020\"} 3\n",
        );
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_prometheus_2 {
    fn main() -> Result<(), std::io::Error> {
        let system = metrics2::MetricsSystem::new("NameNode");
        metrics2::prometheus::Encoder::new().text(&system.snapshot()).write_to(std::io::stdout())?;
        Ok::<(), std::io::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_prometheus_text {
    fn main() {
        let mut text = String::new();
        metrics2::prometheus::push_label_value(&mut text, r#"a"b"#);
        assert_eq!(text, r#"a\"b"#);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_sink_builtin_otlp {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::sink::{OtlpSink, SinkOptions};

        let system = metrics2::MetricsSystem::new("Scheduler");
        let sink = OtlpSink::builder().endpoint("http://collector.example.com:4318").build()?;
        system.add_sink("otlp", sink, SinkOptions::new())?;
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    // Compiled, and not run: dropping the system sends to the server that it names.
}

mod of_sink_1 {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::sink::SinkOptions;
        use metrics2::{MetricsRecord, MetricsSink, MetricsSystem, config::MetricsConfig};
        use std::{io, sync::mpsc, time::Duration};

        struct Names(mpsc::Sender<String>);

        impl MetricsSink for Names {
            fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
                self.0.send(record.name().to_owned()).map_err(io::Error::other)
            }
        }

        let (sender, names) = mpsc::channel();
        let system = MetricsSystem::new("NameNode");
        system.add_sink("names", Names(sender), SinkOptions::new())?;
        assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
        system.stop(Duration::from_secs(10));
        assert_eq!(names.recv()?, "MetricsSystem");
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_sink_2 {
    use metrics2::config::{ConfigError, MetricsConfig, SinkConfig};

    struct Console(String);

    impl metrics2::MetricsSink for Console {
        fn put_metrics(&mut self, record: &metrics2::MetricsRecord) -> std::io::Result<()> {
            println!("{} {}", self.0, record.name());
            Ok(())
        }
    }

    fn console(config: &SinkConfig) -> Result<Console, ConfigError> {
        Ok(Console(config.require("label", "a label")?))
    }

    metrics2::offer_sink!("com.example.ConsoleSink", console);

    fn main() {
        let mut config = MetricsConfig::new();
        config.set("service.sink.console.class", ["com.example.ConsoleSink"]);
        config.set("service.sink.console.label", ["metrics:"]);
        assert!(metrics2::MetricsSystem::new("Service").start(&config).unwrap().is_empty());
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_sink_options {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{Filter, sink::SinkOptions};
        use std::time::Duration;

        let options = SinkOptions::new()
            .with_period(Duration::from_secs(60))
            .with_record_filter(Filter::glob().exclude_tag("User", "*")?);
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_sink_retry {
    fn main() {
        let error: std::io::Error = metrics2::sink::Retry::Never.because("the server refuses our key");
        assert_eq!(error.to_string(), "the server refuses our key");
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_snapshot_value_1 {
    fn main() {
        use metrics2::MetricValue::GaugeDouble;

        assert_eq!(GaugeDouble(1.0).to_string(), "1.0");
        assert_eq!(GaugeDouble(1.5e10).to_string(), "1.5E10");
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_snapshot_value_2 {
    fn main() {
        use metrics2::Histogram;

        let waits = Histogram::from_bucket_counts([1.0, 10.0], [2, 0, 1], 31.5).unwrap();
        assert_eq!(waits.buckets().collect::<Vec<_>>(), [(1.0, 2), (10.0, 2), (f64::INFINITY, 3)]);
        assert!(
            Histogram::from_bucket_counts([1.0, 1.0], [0, 0, 0], 0.0).is_none()
                && Histogram::from_bucket_counts([1.0], [0], 0.0).is_none()
        );
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_source_1 {
    fn main() {
        use metrics2::{MetricsCollector, MetricsSource};

        struct Backlog(Vec<String>);

        impl MetricsSource for Backlog {
            fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
                collector
                    .add_record("Backlog")
                    .context("jobs")
                    .gauge(("Length", "Jobs waiting"), self.0.len());
            }
        }

        let metrics = metrics2::testing::get_metrics(&Backlog(vec!["sort".into()]));
        metrics2::testing::assert_gauge("Length", 1, &metrics);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_source_2 {
    use metrics2::{Metrics, MetricsSystem, MutableCounterLong};

    #[derive(Metrics)]
    struct Pool {
        #[metric]
        connections: MutableCounterLong,
    }

    static POOL: Pool = Pool { connections: MutableCounterLong::new() };
    metrics2::offer_source!("Pool", POOL);

    fn main() -> Result<(), metrics2::Error> {
        let system = MetricsSystem::new("Service");
        system.register_offered()?;
        assert!(system.source("Pool").is_some());
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_source_name {
    fn main() {
        use metrics2::SourceName;

        let name = SourceName::new("Rpc").with("user", "a,b");
        assert_eq!(name.as_str(), r#"Rpc,user="a,b""#);

        let (kind, keys) = SourceName::split(name.as_str()).unwrap();
        assert_eq!((kind, keys), ("Rpc", vec![("user", "a,b".to_owned())]));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod of_system_beans {
    fn main() -> Result<(), metrics2::Error> {
        let system = metrics2::MetricsSystem::new("NameNode");
        system.set_bean("Hadoop:service=NameNode,name=NameNodeStatus", |bean| {
            bean.text("State", "active").flag("SecurityEnabled", false).number("SlowPeers", 0);
        })?;
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_system_lifecycle {
    fn main() -> Result<(), Box<dyn std::error::Error>> {
        use metrics2::{MetricsSystem, config::MetricsConfig};

        let system = MetricsSystem::new("NameNode");
        let config = MetricsConfig::find(system.prefix())?;
        for problem in system.start(&config)? {
            eprintln!("{problem}");
        }
        system.shutdown(std::time::Duration::from_secs(5));
        Ok::<(), Box<dyn std::error::Error>>(())
    }

    // Compiled, and not run.
}

mod of_system_1 {
    fn main() -> Result<(), metrics2::Error> {
        use metrics2::{MetricsRegistry, MetricsSystem};

        let system = MetricsSystem::new("NameNode");
        system.register("Rpc", MetricsRegistry::new("Rpc"))?;
        assert!(system.register("Rpc", MetricsRegistry::new("Rpc")).is_err());
        assert!(system.snapshot().source("Rpc").is_some());
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_system_2 {
    fn main() -> Result<(), metrics2::Error> {
        let system = metrics2::MetricsSystem::new("NameNode");
        system.set_tag("Cluster", "east");
        system.register("Rpc", metrics2::MetricsRegistry::new("Rpc"))?;
        assert_eq!(system.snapshot().records()[0].tag("Cluster"), Some("east"));
        Ok::<(), metrics2::Error>(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod of_testing {
    fn main() {
        use metrics2::testing::{assert_counter, assert_gauge_gt, get_metrics};
        use metrics2::{Metrics, MutableCounterLong, MutableRate};

        #[derive(Default, Metrics)]
        struct Rpc {
            #[metric]
            calls: MutableCounterLong,
            #[metric]
            queue: MutableRate,
        }

        let rpc = Rpc::default();
        rpc.calls.incr();
        rpc.queue.add(4);

        let metrics = get_metrics(&rpc);
        assert_counter("Calls", 1, &metrics);
        assert_gauge_gt("QueueAvgTime", 3.5, &metrics);
    }

    #[test]
    fn runs() {
        main();
    }
}
