mod example_1 {
    fn main() {
        use metrics2::testing::{assert_counter, assert_gauge, get_metrics};
        use metrics2::{Metrics, MutableCounterLong, MutableHistogram, MutableQuantiles, MutableStat};
        use std::time::Duration;

        #[derive(Default, Metrics)]
        struct Io {
            /// Failed calls.
            #[metric]
            errors: MutableCounterLong,
        }

        #[derive(Default, Metrics)]
        #[metrics(name = "Volume", context = "dfs")]
        #[metric("Blocks stored", gauge, method = block_count)]
        struct VolumeMetrics {
            #[metric(tag)]
            mount: String,
            #[metric(flatten)]
            io: Io,
            #[metric("Time to sync", extended)]
            sync: MutableStat,
            #[metric(value_name = "Latency", interval = 60)]
            read: MutableQuantiles,
            #[metric]
            write_millis: MutableHistogram,
            blocks: Vec<u64>,
        }

        impl VolumeMetrics {
            fn block_count(&self) -> usize {
                self.blocks.len()
            }
        }

        let volume = VolumeMetrics { mount: "/data".into(), ..Default::default() };
        volume.sync.add(Duration::from_millis(4));
        {
            let _timer = volume.write_millis.time();
            volume.io.errors.incr();
        }

        let metrics = get_metrics(&volume);
        assert_counter("Errors", 1, &metrics);
        assert_gauge("SyncMaxTime", 4.0, &metrics);
        assert_gauge("BlockCount", 0, &metrics);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod example_2 {
    fn main() {
        use metrics2::testing::{assert_gauge, assert_tag, get_metrics};
        use metrics2::{Metrics, MutableQuantiles};
        use std::net::SocketAddr;
        use std::sync::Arc;
        use std::sync::atomic::AtomicUsize;

        const WINDOW_SECONDS: u64 = 300;

        #[derive(Metrics)]
        struct Listener {
            #[metric(tag)]
            shard: u16,
            #[metric(tag, display)]
            address: SocketAddr,
            #[metric(gauge)]
            connections: Arc<AtomicUsize>,
            #[metric(gauge, unit = Bytes)]
            limit_bytes: Option<u64>,
            #[metric(interval = WINDOW_SECONDS)]
            wait: Option<MutableQuantiles>,
        }

        let (address, connections) = (([127, 0, 0, 1], 8020).into(), Arc::new(AtomicUsize::new(2)));
        let metrics =
            get_metrics(&Listener { shard: 7, address, connections, limit_bytes: None, wait: None });
        assert_tag("Address", "127.0.0.1:8020", &metrics);
        assert_gauge("Connections", 2, &metrics);
        assert_eq!(metrics[0].metric("LimitBytes"), None);
    }

    #[test]
    fn runs() {
        main();
    }
}

mod example_3 {
    fn main() {
        use metrics2::testing::{assert_counter, get_metrics, with_tag};
        use metrics2::{Family, Labels, Metrics, MutableCounterLong};

        #[derive(Labels)]
        struct Caller<'a> {
            user: &'a str,
        }

        #[derive(Metrics)]
        struct Rpc {
            #[metric]
            calls: Family<Caller<'static>, MutableCounterLong>,
        }

        let rpc = Rpc { calls: Family::default().with_cap(1) };
        rpc.calls.get_or_create(&Caller { user: "alice" }).incr();
        rpc.calls.get_or_create(&Caller { user: "bob" }).incr();

        assert_counter("Calls", 1, with_tag("user", "alice", get_metrics(&rpc)));
        assert_counter("Calls", 1, with_tag("user", metrics2::OVERFLOW, get_metrics(&rpc)));
        assert!(rpc.calls.remove(&Caller { user: "alice" }));
    }

    #[test]
    fn runs() {
        main();
    }
}

mod example_4 {
    use metrics2::{MetricsSystem, config::MetricsConfig};
    use std::time::Duration;

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let system = MetricsSystem::new("DataNode");
        for problem in system.start(&MetricsConfig::find(system.prefix())?)? {
            eprintln!("{problem}");
        }
        // ... the service runs ...
        system.shutdown(Duration::from_secs(5));
        Ok(())
    }

    // Compiled, and not run.
}

mod example_5 {
    use metrics2::http::{Handler, Server};
    use metrics2::{MetricsSystem, config::MetricsConfig};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let system = MetricsSystem::new("DataNode");
        system.start(&MetricsConfig::default())?;
        let _server = Server::builder().address(([127, 0, 0, 1], 9464)).start(Handler::new(&system))?;
        // ... the service registers its sources and runs. The server stops when it is dropped ...
        Ok(())
    }

    // Compiled, and not run.
}
