mod example_1 {
    use metrics2::facade::Recorder;
    use metrics2::{MetricsSystem, testing::assert_counter};

    fn main() -> Result<(), metrics2::Error> {
        let system = MetricsSystem::new("Service");
        Recorder::new().with_bounds_for("reply_bytes", [1e3, 1e6]).install(&system)?;

        metrics::counter!("cache_hits", "tier" => "ssd").increment(1);
        assert_counter("cache_hits", 1, system.snapshot());
        Ok(())
    }

    #[test]
    fn runs() {
        crate::in_a_process_of_its_own(module_path!(), || main().unwrap());
    }
}

mod example_2 {
    use metrics2::{MetricsSystem, testing::assert_counter};
    use prometheus_client::{metrics::counter::Counter, registry::Registry};
    use std::sync::{Arc, Mutex};

    fn main() -> Result<(), metrics2::Error> {
        let (system, registry) = (MetricsSystem::new("Service"), Arc::new(Mutex::new(Registry::default())));
        system.register("Client", Arc::clone(&registry))?;
        registry.lock().unwrap().register_collector(Box::new(system.clone()));

        let logins = Counter::<u64>::default();
        registry.lock().unwrap().register("logins", "Logins", logins.clone());
        logins.inc();
        assert_counter("logins_total", 1, system.snapshot());
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
