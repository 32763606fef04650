//! A tree on a manual clock, its page, and somebody who reads that.

use metrics2::http::{Handler, Request, Response, Server};
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::http::Routes;
use queue_metrics::{QueueMetrics, QueueTree, QueueTreeBuilder, Scheduler};
use support::browser::Browser;

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Markup,
    Chromium,
}

pub struct Site {
    pub clock: ManualClock,
    pub tree: QueueTree,
    pub server: Option<Server>,
    pub replay: Option<Replay>,
    handler: Handler,
    browser: Option<Browser>,
}

impl Site {
    pub fn new(reader: Reader) -> Self {
        Self::with(reader, |tree| tree)
    }

    pub fn with(reader: Reader, settings: impl FnOnce(QueueTreeBuilder) -> QueueTreeBuilder) -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
        let usual = QueueTree::builder().scheduler(Scheduler::Capacity).user_metrics(true);
        let tree = settings(usual).register(&system).unwrap();
        Self::serving(reader, clock, &system, tree)
    }

    /// Its tree is driven by what it is [fed](Self::feed).
    pub fn of_log(reader: Reader) -> Self {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
        let replay = Replay::new(QueueTree::builder(), &system).unwrap();
        let site = Self::serving(reader, clock, &system, replay.tree().clone());
        Self { replay: Some(replay), ..site }
    }

    pub fn feed(&mut self, lines: &str) {
        self.replay.as_mut().unwrap().read(lines.as_bytes()).for_each(|step| _ = step.unwrap());
    }

    fn serving(reader: Reader, clock: ManualClock, system: &MetricsSystem, tree: QueueTree) -> Self {
        let handler = Routes::new(&tree).add_to(Handler::new(system));
        let browser = (reader == Reader::Chromium).then(Browser::start);
        let free_port: std::net::SocketAddr = ([127, 0, 0, 1], 0).into();
        let server =
            browser.is_some().then(|| Server::builder().address(free_port).start(handler.clone()).unwrap());
        Self { clock, tree, server, replay: None, handler, browser }
    }

    pub fn queue(&self, path: &str) -> QueueMetrics {
        self.tree.queue(path).unwrap()
    }

    pub fn get(&self, path: &str) -> Response<String> {
        self.handler
            .handle(&Request::get(path).body(()).unwrap())
            .map(|body| String::from_utf8(body).unwrap())
    }

    pub fn browser(&mut self) -> &mut Browser {
        self.browser.as_mut().unwrap()
    }

    pub fn open(&mut self, path: &str) -> &mut Browser {
        let url = format!("http://{}{path}", self.server.as_ref().unwrap().local_addr());
        self.browser().open(&url);
        self.browser()
    }

    /// The words of the element `id` in the page for a query. Empty if there is no such element.
    pub fn read(&mut self, query: &str, id: &str) -> String {
        let path = format!("/cluster?{query}");
        match self.browser {
            Some(_) => self.open(&path).text(&format!("#{id}")),
            None => words_of(self.get(&path).body(), id),
        }
    }
}

/// No element with an id holds another of its own kind, so the first end tag is its own.
fn words_of(page: &str, id: &str) -> String {
    let Some((before, after)) = page.split_once(&format!(" id=\"{id}\"")) else { return String::new() };
    let kind = before.rsplit('<').next().unwrap().split(' ').next().unwrap();
    let mut text = String::new();
    for piece in after.split_once(&format!("</{kind}>")).unwrap().0.split('<') {
        let (tag, words) = piece.split_once('>').unwrap();
        if ["p", "div", "th", "td", "h2", "h3", "dt", "dd"]
            .contains(&tag.trim_start_matches('/').split(' ').next().unwrap())
        {
            text.push(' ');
        }
        text.push_str(words);
    }
    let text = quick_xml::escape::unescape(&text).unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
