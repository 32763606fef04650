//! Nothing stale is served as current.

use std::io::Read;
use std::net::TcpStream;

use support::eventually;
use support::http::get;

use super::*;
use crate::producers::make_fifo;

#[test]
fn every_route_answers_503_until_the_past_has_been_read() {
    let host = Host::new();
    make_fifo(&host.path("past"));
    host.append("log", &dated(2));
    let serving = host.spawn("--follow past log");
    let mut past = fs::File::options().write(true).open(host.path("past")).unwrap();
    past.write_all(dated(1).as_bytes()).unwrap();
    let progress = "Lines so far: 1, up to 2026-03-01 00:01:00 UTC.";
    eventually(progress, || get(serving.address, "/cluster").unwrap().1.contains(progress).then_some(()));

    let routes = "/ /cluster /jmx /jmx/metrics /prom /metrics /ws/v1/metrics /ws/v1/cluster/apps /-/ready";
    for route in routes.split(' ') {
        let (mut stream, mut answer) = (TcpStream::connect(serving.address).unwrap(), String::new());
        write!(stream, "GET {route} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(" 503 ") && answer.contains("retry-after: 2\r\n"), "{route}: {answer}");
    }
    serving.get("/-/healthy");

    drop(past);
    serving.wait_until_ready();
    routes.split(' ').chain(["/-/healthy"]).for_each(|route| _ = serving.get(route));
    assert_eq!(counted(&serving), (3, 0));
}

#[test]
fn a_log_whose_producer_died_long_ago_is_not_fresh_after_any_start() {
    let host = Host::new();
    host.append("log", &dated(1));
    for signal in ["KILL", "TERM", "KILL"] {
        let mut serving = host.serve(FOLLOW);
        assert_eq!(serving.figure("EventLog", "LastLineTimestampSeconds"), Some(START as i64 / 1000 + 60));
        assert!(serving.get("/cluster").contains("Nothing has come since 2026-03-01 00:01:00 UTC"));
        serving.signal(signal);
    }
}

#[test]
fn systemd_is_told_once_it_is_ready() {
    let host = Host::new();
    let systemd = std::os::unix::net::UnixDatagram::bind(host.path("notify")).unwrap();
    systemd.set_read_timeout(Some(support::PATIENCE)).unwrap();
    host.append("log", &episodes(0..50));
    let serving =
        Serving::spawn(host.command("serve --follow log").env("NOTIFY_SOCKET", host.path("notify")));
    let mut message = [0; 64];
    let length = systemd.recv(&mut message).unwrap();
    assert!(message[..length] == *b"READY=1\n" && serving.is_ready());
}

/// A limit on the size of files fails a write as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn on_a_full_disk_it_says_so_shows_nothing_new_and_goes_on_when_there_is_room() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let limit = |serving: &Serving, bytes| {
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Pid::from_raw(serving.id() as i32), Resource::Fsize, limit).unwrap();
    };
    let host = Host::new();
    host.append("log", &dated(1));
    for (containers, signal) in [(2, None), (4, Some("KILL")), (8, Some("TERM"))] {
        let mut serving = host.serve(FOLLOW);
        limit(&serving, Some(0));
        host.append("log", &dated(containers));
        assert!(serving.next_message().contains("the state in state cannot be written"));
        eventually("it to be unready", || (!serving.is_ready()).then_some(()));
        let (status, reason) = get(serving.address, "/metrics").unwrap();
        assert!(status == 503 && reason.contains("cannot be written"), "{reason}");
        let stored = format!(r#""containersAllocated":{},"#, containers - 1);
        assert!(host.run("replay --state state --format cluster-json").1.contains(&stored));
        match signal {
            Some(signal) => assert!(!serving.signal(signal).success()),
            None => {
                limit(&serving, None);
                assert!(serving.next_message().contains("can be written again"));
                serving.wait_until_ready();
                assert_eq!(counted(&serving), (3, 0));
            }
        }
    }

    // A checkpoint that fails takes nothing with it.
    let mut serving = host.serve(FOLLOW);
    assert_eq!(counted(&serving), (15, 0));
    limit(&serving, Some(0));
    assert!(serving.signal("TERM").success() && serving.next_message().contains("checkpoint is put off"));
    assert_eq!(host.bill("--state state", ""), host.bill("log", ""));
}
