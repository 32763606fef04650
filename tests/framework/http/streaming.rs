//! Large answers: deferred sources, narrowed collections, and answers that are cut short.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use flate2::read::GzDecoder;
use metrics2::config::MetricsConfig;
use metrics2::families::Kind;
use metrics2::http::{Body, Handler, Request, Server, Unavailable};
use metrics2::sink::SinkOptions;
use metrics2::testing::get_metrics;
use metrics2::{
    DeferredSources, Filter, GroupCollector, MetricValue, MetricsCollector, MetricsSource, MetricsSystem,
    Registration, SourceGroup, jmx, prometheus,
};
use support::http::{exchange, get};
use support::sinks::probe;
use support::{PATIENCE, eventually};

/// Sources of about 1 KB of text each, of which one may panic.
#[derive(Clone, Copy)]
struct Many {
    count: usize,
    bad: Option<usize>,
}

impl DeferredSources for Many {
    fn count(&self) -> usize {
        self.count
    }

    fn name(&self, index: usize) -> String {
        format!("Many,n={index}")
    }

    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector) {
        assert_ne!(Some(index), self.bad, "a bug in the source");
        collector
            .add_record("Many")
            .tag("N", format!("{index:x>500}"))
            .gauge("Level", index)
            .counter("Calls", 1_u64);
    }
}

struct Group<F>(F);

impl<F: Fn(&mut GroupCollector<'_>) + Send + Sync> SourceGroup for Group<F> {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        self.0(collector);
    }

    fn source(self: Arc<Self>, _name: &str) -> Option<Arc<dyn MetricsSource>> {
        None
    }
}

fn with_group(
    collect: impl Fn(&mut GroupCollector<'_>) + Send + Sync + 'static,
) -> (MetricsSystem, Registration) {
    let system = MetricsSystem::new("Test");
    let registration = system.register_group(&["Many"], Arc::new(Group(collect))).unwrap();
    (system, registration)
}

fn with_many(count: usize, bad: Option<usize>) -> (MetricsSystem, Registration) {
    with_group(move |collector| collector.add_deferred(Many { count, bad }))
}

fn stream(handler: &Handler, path: &str, encoding: &str) -> Body {
    handler.stream(&Request::get(path).header("Accept-Encoding", encoding).body(()).unwrap()).into_body()
}

fn cut_short(system: &MetricsSystem) -> Option<MetricValue> {
    get_metrics(&system.source("MetricsSystem,sub=Stats").unwrap())[0].metric("AnswersCutShort").cloned()
}

#[test]
fn a_streamed_answer_is_the_whole_document_in_small_pieces() {
    let (system, _registration) = with_many(1000, None);
    system.register("Last", crate::Rpc::default()).unwrap();
    let (handler, snapshot) = (Handler::new(&system), system.snapshot());
    assert_eq!((snapshot.sources().count(), snapshot.records()[999].tag("Hostname").is_some()), (1001, true));
    for (path, whole) in
        [("/prom", prometheus::encode(&snapshot)), ("/jmx", jmx::query(&snapshot, "").into_body())]
    {
        let pieces: Vec<Vec<u8>> = stream(&handler, path, "").map(Result::unwrap).collect();
        assert!(pieces.len() > 3 && pieces.iter().all(|piece| piece.len() < 140 << 10));
        assert_eq!(pieces.concat(), whole.as_bytes());

        let (packed, mut unpacked) =
            (stream(&handler, path, "gzip").flat_map(Result::unwrap).collect::<Vec<u8>>(), String::new());
        GzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
        assert_eq!(unpacked, whole);
    }
    assert_eq!(cut_short(&system), None);
}

#[test]
fn names_pick_families() {
    let (system, _registration) = with_many(2, None);
    let handler = Handler::new(&system).route_families("/own", |families| {
        for name in ["first", "second"] {
            let family = families.family(name, Kind::Gauge, "").ok_or_else(|| Unavailable::new("taken"))?;
            families.add(family, [("A b", "\"")], &MetricValue::GaugeLong(1));
        }
        Ok(())
    });
    let picked = |path| {
        let text = String::from_utf8(stream(&handler, path, "").flat_map(Result::unwrap).collect()).unwrap();
        support::prometheus::parse(&text).into_iter().map(|sample| sample.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(picked("/prom?name[]=many_level"), "many_level many_level");
    assert_eq!(
        picked("/metrics?name%5B%5D=many_calls_total&name[]=none"),
        "many_calls_total many_calls_total"
    );
    assert_eq!(picked("/metrics?name[]=many_calls"), "many_calls_total many_calls_total");
    assert_eq!(
        [picked("/own?name[]=second"), picked("/own"), picked("/own?name[]=")],
        ["second", "first second", ""]
    );
}

#[test]
fn an_answer_that_fails_half_way_never_looks_complete() {
    let (system, _registration) = with_many(1000, Some(900));
    let handler = Handler::new(&system);
    let mut pieces: Vec<_> = stream(&handler, "/jmx", "gzip").collect();
    assert!(pieces.pop().unwrap().is_err());
    let packed: Vec<u8> = pieces.into_iter().flat_map(Result::unwrap).collect();
    assert!(GzDecoder::new(&packed[..]).read_to_end(&mut Vec::new()).is_err(), "it has no trailer");
    assert_eq!(cut_short(&system), Some(MetricValue::CounterLong(1)));
    for path in ["/jmx", "/prom"] {
        assert_eq!(handler.handle(&Request::get(path).body(()).unwrap()).status(), 500);
    }

    let server = Server::builder().start(handler).unwrap();
    for version in ["1.0", "1.1"] {
        let (mut client, mut received) = (TcpStream::connect(server.local_addr()).unwrap(), Vec::new());
        write!(client, "GET /jmx HTTP/{version}\r\n\r\n").unwrap();
        assert_eq!(client.read_to_end(&mut received).unwrap_err().kind(), ErrorKind::ConnectionReset);
        assert!(!received.ends_with(b"0\r\n\r\n"));
    }
}

#[test]
fn readers_that_never_read_make_room_for_one_that_does() {
    let (system, _registration) = with_many(1000, None);
    let handler = Handler::new(&system);
    let stalled = [(); 3].map(|()| stream(&handler, "/prom", ""));
    let short =
        handler.handle(&Request::get("/jmx?get=Hadoop:service=Test,name=Many,n=7::Level").body(()).unwrap());
    assert!(String::from_utf8_lossy(short.body()).contains("\"Level\" : 7"));

    assert!(stream(&handler, "/prom", "").all(|piece| piece.is_ok()));
    assert_eq!(stalled.map(|mut body| body.all(|piece| piece.is_ok())), [false, true, true]);
    assert_eq!(cut_short(&system), Some(MetricValue::CounterLong(1)));
}

#[test]
fn a_request_for_some_names_cuts_off_no_reader_of_the_whole_page() {
    let (system, _registration) = with_many(1000, None);
    let handler = Handler::new(&system);
    let readers = [(); 3].map(|()| stream(&handler, "/prom", ""));
    assert!(stream(&handler, "/prom?name[]=many_calls", "").all(|piece| piece.is_ok()));
    assert!(readers.into_iter().flatten().all(|piece| piece.is_ok()));
}

#[test]
fn a_stalled_connection_gives_up_the_last_place() {
    let (system, _registration) = with_many(20_000, None);
    let server = Server::builder().max_connections(1).start(Handler::new(&system)).unwrap();
    let mut stalled = TcpStream::connect(server.local_addr()).unwrap();
    stalled.write_all(b"GET /prom HTTP/1.0\r\n\r\n").unwrap();
    assert_eq!(get(server.local_addr(), "/prom?name[]=none").unwrap().0, 200);
    assert!(stalled.read_to_end(&mut Vec::new()).is_err());
    assert_eq!(cut_short(&system), Some(MetricValue::CounterLong(1)));
}

#[test]
fn a_reader_that_hangs_up_stops_its_work() {
    let (system, _registration) = with_many(usize::MAX >> 1, None);
    let server = Server::builder().start(Handler::new(&system)).unwrap();
    let mut client = TcpStream::connect(server.local_addr()).unwrap();
    client.write_all(b"GET /jmx HTTP/1.1\r\n\r\n").unwrap();
    client.read_exact(&mut [0; 100]).unwrap();
    drop(client);
    eventually("the endless answer to end", || cut_short(&system));
    assert_eq!(exchange(server.local_addr(), b"HEAD /jmx HTTP/1.1\r\n\r\n").unwrap().0, 200);
    assert!(server.shutdown(PATIENCE));
    assert_eq!(cut_short(&system), Some(MetricValue::CounterLong(1)));
}

/// Whether a collection wants: the group, sources with no user, alice's by name, and hers by tag.
fn wishes() -> (MetricsSystem, Registration, mpsc::Receiver<[bool; 4]>) {
    let (sender, wishes) = mpsc::channel();
    let (system, registration) = with_group(move |collector| {
        let keys = [("name", Some("Many")), ("user", None), ("user", Some("a,lice"))];
        let [group, plain, alice] = keys.map(|(key, value)| collector.wants_key(key, value));
        _ = sender.send([group, plain, alice, collector.wants_tag("User", "alice")]);
    });
    (system, registration, wishes)
}

#[test]
fn a_query_collects_only_what_it_can_match() {
    let (system, _registration, wishes) = wishes();
    let (sender, collected) = mpsc::channel();
    system.register("Other", crate::source(move |_| sender.send(()).unwrap())).unwrap();
    collected.recv().unwrap();
    for (pattern, expected) in [
        ("name=Many,*", [true, true, true, true]),
        ("service=Test,name=Many", [true, true, false, true]),
        ("name=M*,user=%22a,*%22,*", [true, false, true, true]),
        ("service=Test,name=Third", [false, true, false, true]),
    ] {
        stream(&Handler::new(&system), &format!("/jmx?qry=Hadoop:{pattern}"), "");
        assert_eq!(wishes.recv().unwrap(), expected, "{pattern}");
    }
    assert!(collected.try_recv().is_err());
}

#[test]
fn a_tick_collects_only_what_some_sink_would_take() {
    let filtered = |filter| Some(SinkOptions::new().with_record_filter(filter));
    let sources = |filter| Some(SinkOptions::new().with_source_filter(filter));
    for (options, expected) in [
        (None, [false; 4]),
        (sources(Filter::glob().include("Other*").unwrap()), [false, true, true, true]),
        (sources(Filter::glob().exclude("M*").unwrap()), [false, true, true, true]),
        (sources(Filter::glob().include("Many,n=1").unwrap().exclude("M*").unwrap()), [true; 4]),
        (sources(Filter::glob().exclude("*,n=1").unwrap()), [true; 4]),
        (Some(SinkOptions::new()), [true; 4]),
        (filtered(Filter::glob().exclude_tag("User", "*").unwrap()), [true, true, true, false]),
        (
            filtered(Filter::glob().exclude_tag("User", "*").unwrap().include_tag("Queue", "root").unwrap()),
            [true; 4],
        ),
    ] {
        let ((system, _registration, wishes), (sink, _batches)) = (wishes(), probe());
        if let Some(options) = options {
            system.add_sink("probe", sink, options.with_period(Duration::from_millis(1))).unwrap();
        }
        assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
        assert!(system.stop(PATIENCE));
        assert_eq!(wishes.try_iter().last(), Some(expected));
    }
}
