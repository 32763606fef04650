mod example_1 {
    use metrics2::http::{Handler, Server};
    use queue_metrics::{QueueTree, http::Routes};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().register(&system)?;

        let server = Server::builder().start(Routes::new(&tree).add_to(Handler::new(&system)))?;
        println!("see http://{}/cluster", server.local_addr());
        server.shutdown(std::time::Duration::from_secs(5));
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
