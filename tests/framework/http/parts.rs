//! Routes of a caller's own: long documents, and paths with an id in them.

use metrics2::MetricsSystem;
use metrics2::http::{Handler, Parts, Request, respond};

fn get(path: &str) -> Request<()> {
    Request::get(path).body(()).unwrap()
}

#[test]
fn the_nearest_route_above_answers_a_path_that_has_none() {
    let say = |text: &'static str| move |_: &Request<()>| respond(200, "text/plain", text);
    let handler = (Handler::new(&MetricsSystem::new("Test")).route_below("/a/", say("a")))
        .route_below("/a/b", say("b"))
        .route("/a/own", say("own"));
    let answers = ["/a/1", "/a/b/1/2", "/a/b", "/a/own/"].map(|path| handler.handle(&get(path)).into_body());
    assert_eq!(answers, ["a", "b", "a", "own"].map(Vec::from));
    assert_eq!(["/a", "/a/", "/ab/1"].map(|path| handler.handle(&get(path)).status()), [404; 3]);
}

#[test]
fn a_query_neither_waits_for_the_readers_of_the_whole_nor_cuts_them_off() {
    let handler = Handler::new(&MetricsSystem::new("Test")).route_parts("/long", |request| {
        let count = if request.uri().query().is_some() { 1 } else { 1000 };
        respond(203, "text/plain", [])
            .map(|_| Parts::new(count, |index, bytes| bytes.extend([index as u8; 1000])))
    });
    let stalled = [(); 3].map(|()| handler.stream(&get("/long")));
    assert_eq!(handler.stream(&get("/long?limit=1")).body().content_length(), Some(1000));
    for response in stalled {
        assert_eq!(response.status(), 203);
        let pieces: Vec<_> = response.into_body().map(Result::unwrap).collect();
        assert_eq!((pieces.len(), pieces.concat().len(), pieces.concat()[999_999]), (17, 1_000_000, 231));
    }
}
