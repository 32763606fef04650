mod open_metrics;
mod parts;
mod streaming;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use flate2::read::GzDecoder;
use metrics2::MetricsSystem;
use metrics2::http::{Handler, Request, Response, Server, respond};
use metrics2::testing::assert_gauge;
use support::PATIENCE;
use support::http::{exchange, get};

use crate::Rpc;

fn system() -> MetricsSystem {
    let system = MetricsSystem::new("NameNode");
    system.register("Rpc,port=1", Rpc::default()).unwrap().wait.add(50);
    system
}

fn ask(path: &str, encoding: &str) -> Response<Vec<u8>> {
    Handler::new(&system()).handle(&Request::get(path).header("Accept-Encoding", encoding).body(()).unwrap())
}

#[test]
fn routes_answer_as_hadoops_do() {
    for (path, status, part) in [
        ("/jmx", 200, "\"WaitAvgTime\" : 50.0"),
        ("/jmx/?qry=Hadoop%3Aname%3DRpc%2C*", 200, "\"Calls\" : 0"),
        ("/jmx?qry=Hadoop:name=None,*", 200, "[ ]"),
        ("/jmx?qry=%ff", 400, "{ }"),
        ("/jmx?get=Hadoop:service=NameNode,name=Rpc,port=1::Calls", 200, "\"Calls\" : 0\n"),
        ("/jmx?get=Hadoop:*::None", 404, "ERROR"),
        ("/jmx?get=Hadoop:*", 400, "ERROR"),
        ("/prom", 200, "\nrpc_calls{"),
        ("/metrics", 200, "\nrpc_calls_total{"),
        ("/other", 404, "/jmx /metrics /prom"),
    ] {
        let response = ask(path, "identity");
        let body = String::from_utf8_lossy(response.body());
        assert!(response.status() == status && body.contains(part), "{path}: {body}");
    }
    assert_eq!(ask("/jmx", "").headers()["access-control-allow-origin"], "*");
    assert_eq!(ask("/prom", "").headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
}

#[test]
fn gzip_is_used_only_where_it_is_accepted() {
    let plain = ask("/prom", "").into_body();
    for (encoding, is_packed) in
        [("br, GZIP", true), ("*;q=0.1", true), ("gzip;q=0, *", false), ("deflate", false)]
    {
        let (head, mut body) = ask("/prom", encoding).into_parts();
        assert_eq!(head.headers.contains_key("content-encoding"), is_packed, "{encoding}");
        if is_packed {
            GzDecoder::new(&std::mem::take(&mut body)[..]).read_to_end(&mut body).unwrap();
        }
        assert_eq!(body, plain);
    }
}

#[test]
fn an_empty_accept_header_accepts_anything() {
    let weight = |accept| {
        metrics2::http::accept_weight(
            &Request::get("/").header("Accept", accept).body(()).unwrap(),
            "application/json",
        )
    };
    assert_eq!(["", " ", "text/html"].map(weight), [1.0, 1.0, 0.0]);
}

#[test]
fn the_server_is_on_loopback_and_a_scrape_consumes_nothing() {
    let system = system();
    let server = Server::builder().start(Handler::new(&system)).unwrap();
    let address = server.local_addr();
    assert!(
        address.ip().is_loopback()
            && Server::builder().address(address).start(Handler::new(&system)).is_err()
    );
    assert!(get(address, "/prom").unwrap().1.contains("rpc_wait_avg_time"));
    assert_eq!(exchange(address, b"HEAD /prom HTTP/1.1\r\nHost: x\r\n\r\n").unwrap(), (200, String::new()));
    assert_gauge("WaitAvgTime", 50.0, system.publish_now());
    assert!(server.shutdown(PATIENCE));
}

#[test]
fn a_bad_request_gets_a_4xx_and_a_panic_a_500() {
    let server = Server::builder()
        .start(Handler::new(&system()).route("/bug", |_| panic!("a bug in the route")))
        .unwrap();
    for (request, status) in [
        ("nonsense\r\n\r\n", 400),
        ("POST /jmx HTTP/1.1\r\nContent-Length: 0\r\n\r\n", 405),
        (&format!("GET /jmx HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(100_000)), 431),
        (&format!("GET /jmx HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(40 << 10)), 431),
        (&format!("GET /jmx HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(31 << 10)), 200),
        (&format!("GET /prom?{} HTTP/1.1\r\n\r\n", "name[]=a&".repeat(4000)), 431),
        (&format!("GET /prom?{} HTTP/1.1\r\n\r\n", "name[]=a&".repeat(3500)), 200),
        (&format!("GET /jmx?qry=*:name={} HTTP/1.1\r\n\r\n", "a".repeat(4090)), 400),
        (&format!("GET /jmx?qry=*:name={} HTTP/1.1\r\n\r\n", "a".repeat(4089)), 200),
        ("GET /bug HTTP/1.1\r\n\r\n", 500),
        ("GET /jmx HTTP/1.1\r\n\r\n", 200),
    ] {
        assert_eq!(exchange(server.local_addr(), request.as_bytes()).unwrap().0, status);
    }
}

#[test]
fn slow_clients_lose_their_places() {
    let handler =
        Handler::new(&system()).route("/large", |_| respond(200, "text/plain", vec![b'x'; 32 << 20]));
    let builder = Server::builder().max_connections(1).header_timeout(Duration::from_millis(300));
    let server = builder.connection_timeout(Duration::from_secs(2)).start(handler).unwrap();
    let slow = ["GET /pr", "GET /large HTTP/1.1\r\n\r\n"].map(|request| {
        let mut client = TcpStream::connect(server.local_addr()).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    });
    assert_eq!(get(server.local_addr(), "/prom").unwrap().0, 200);
    for mut client in slow {
        let mut received = Vec::new();
        _ = client.read_to_end(&mut received);
        assert!(received.len() < 32 << 20, "it was cut off before the third client was served");
    }
}

#[test]
fn shutdown_keeps_its_deadline_while_a_request_hangs() {
    let meeting = Arc::new(Barrier::new(2));
    let own = Arc::clone(&meeting);
    let handler = Handler::new(&system()).route("/hang", move |_| {
        (0..2).for_each(|_| _ = own.wait());
        respond(200, "text/plain", "late")
    });
    let server = Server::builder().start(handler).unwrap();
    let address = server.local_addr();
    let client = std::thread::spawn(move || get(address, "/hang"));
    meeting.wait();
    assert!(!server.shutdown(Duration::from_millis(20)));
    assert!(client.join().unwrap().is_err());
    meeting.wait();
}

#[test]
fn a_dropped_servers_port_is_free_at_once() {
    let handler = Handler::new(&system());
    let address = Server::builder().start(handler.clone()).unwrap().local_addr();
    assert!((0..20).all(|_| Server::builder().address(address).start(handler.clone()).is_ok()));
}

#[test]
fn a_server_takes_another_handler_on_the_same_port() {
    let system = MetricsSystem::new("Test");
    let saying = |status| Handler::new(&system).route("/ready", move |_| respond(status, "text/plain", ""));
    let server = Server::builder().start(saying(503)).unwrap();
    let status = || support::http::get(server.local_addr(), "/ready").unwrap().0;
    assert_eq!(status(), 503);
    server.set_handler(saying(200));
    assert_eq!(status(), 200);
}
