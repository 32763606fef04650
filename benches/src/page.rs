//! The status page with 2,000 queues, 20,000 users and a month of history, and what history adds to a line.

use std::time::{Duration, Instant, SystemTime};

use metrics2::http::{Handler, Request};
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::{AppStatus, AppUpdate, ContainerStatus, ContainerUpdate, Event, Feed, Replay};
use queue_metrics::http::Routes;
use queue_metrics::{Query, QueueTree, Resource};

use crate::race::{Contestant, Race, at_most};

const QUEUES: u64 = 2000;
const USERS: u64 = 20_000;
const LINES: u64 = 2_000_000;
const START: Duration = Duration::from_secs(1_767_225_600);
const MONTH_MILLIS: u64 = 31 * 24 * 3600 * 1000;

/// Each user has an app, whose containers grow and shrink all month. Returns the time that it takes to
/// catch up with that, and the bytes that are kept.
fn month(has_page: bool) -> (Replay, Handler, Duration, i64) {
    let clock = ManualClock::new();
    clock.advance(START + Duration::from_millis(MONTH_MILLIS));
    let system = MetricsSystem::with_clock("Bench", clock.clone());
    let mut replay =
        Replay::new(QueueTree::builder().max_users(USERS as usize), &system).expect("a new system");
    let mut handler = Handler::new(&system);
    if has_page {
        handler = Routes::new(replay.tree()).add_to(handler);
    }
    replay.set_feed(Feed::CatchingUp);
    let began = Instant::now();
    let memory = allocation_counter::measure(|| {
        for line in 0..LINES {
            let (user, queue) = (line % USERS, line % QUEUES);
            let (id, at) = (format!("a{user}"), START + Duration::from_millis(line * MONTH_MILLIS / LINES));
            let mut apply = |event: Event<'_>| {
                replay.apply(&event.at(SystemTime::UNIX_EPOCH + at)).expect("a good event");
            };
            if line < USERS {
                let app = AppUpdate::new(&*id).queue(format!("root.t{}.q{queue}", queue % 20));
                apply(Event::new(app.user(format!("u{user}")).state(AppStatus::Running)));
            }
            let size = Resource::new(1024 * (1 + line % 7).cast_signed(), 1).with("gpu", 1);
            apply(Event::new(
                ContainerUpdate::new(&*id).app(&*id).resource(size).state(ContainerStatus::Running),
            ));
            // Any reader makes the tree store its figures, so that memory must not count as history.
            if line % (LINES / 4) == USERS {
                replay.tree().report(Query::new());
            }
        }
    });
    (replay, handler, began.elapsed(), memory.bytes_current)
}

pub(crate) fn run() {
    let ((_, _, time_without, bytes_without), (_replay, handler, time, bytes)) = (month(false), month(true));
    println!("a month of {LINES} events: {time_without:.2?} without history, and {time:.2?} with it");
    at_most("history, in MB", (bytes - bytes_without) as f64 / 1e6, 64.0);
    let view = |name, path: &'static str| {
        let handler = &handler;
        Contestant::uncounted(name, move || {
            assert_eq!(handler.handle(&Request::get(path).body(()).expect("a path")).status(), 200);
        })
    };
    let views = [
        view("overview", "/"),
        view("live apps", "/?view=apps"),
        view("a month of the cluster", "/?view=history&span=month"),
        view("a month of a queue", "/?view=history&span=month&queue=root.t3.q3"),
    ];
    let results = Race { threads: 1, calls: 1, rounds: 21 }.run("a page", &views);
    let ratio = results.nanos("a month of the cluster") / results.nanos("overview");
    at_most("a view with charts, in overviews", ratio, 2.0);
}
