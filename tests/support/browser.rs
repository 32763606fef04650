//! Headless Chromium, driven over a pipe by its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::Process;
use crate::{PATIENCE, eventually};

/// Chromium wants its pipe as descriptors 3 and 4, and its sandbox cannot start under root.
const LAUNCH: &str =
    r#"[ "$(id -u)" = 0 ] && set -- --no-sandbox "$@"; exec chromium "$@" 3<&0 4>&1 <&- >/dev/null"#;

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
];

/// Gives each page a clock that only `pass(seconds)` moves, and counts what it fetches and what its policy forbids.
const INSTRUMENTS: &str = "{
    let now = 0;
    const ticks = [], realFetch = fetch;
    Date.now = () => now;
    window.setInterval = (tick) => ticks.push(tick);
    window.pass = (seconds) => { now += seconds * 1000; ticks.forEach((tick) => tick()); };
    window.fetches = 0;
    window.fetch = (...request) => { fetches++; return realFetch(...request); };
    window.violations = 0;
    addEventListener('securitypolicyviolation', () => violations++);
}";

/// A browser with one tab.
pub struct Browser {
    process: Process,
    messages: Receiver<Value>,
    calls: u64,
    tab: Option<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()));
        let mut process =
            Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        let (output, (sender, messages)) =
            (BufReader::new(process.0.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            for message in output.split(0).map_while(Result::ok) {
                _ = sender.send(serde_json::from_slice(&message).unwrap_or_default());
            }
        });

        let mut browser = Self { process, messages, calls: 0, tab: None, _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab =
            browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.tab = Some(tab["sessionId"].clone());
        browser.call("Page.enable", json!({}));
        browser.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": INSTRUMENTS}));
        browser.resize(1280);
        browser
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        let answer = self.try_call(method, parameters);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].clone()
    }

    fn try_call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(tab) = &self.tab {
            call["sessionId"] = tab.clone();
        }
        self.process.0.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let message =
                self.messages.recv_timeout(PATIENCE).expect("no answer from chromium; is it installed?");
            if message["id"] == self.calls {
                return message;
            }
        }
    }

    pub fn resize(&mut self, width: u32) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Presses and lets go of `Tab` or `Enter`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = if key == "Tab" { (9, "") } else { (13, "\r") };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// The value of a script's last expression.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> Value {
        let options = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let outcome = self.call("Runtime.evaluate", options);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome}");
        outcome["result"]["value"].clone()
    }

    /// Waits until an expression is true, also across the loading of another page.
    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        eventually(condition, || {
            let answer = self.try_call("Runtime.evaluate", json!({"expression": condition}));
            (answer["result"]["result"]["value"] == true).then_some(())
        });
    }

    /// Runs a script that leads to another page, and waits for that page.
    pub fn leave_by(&mut self, script: &str) {
        self.run(&format!("window.isLeft = true; {script}"));
        self.wait_for("!window.isLeft && document.readyState == 'complete'");
    }

    pub fn open(&mut self, url: &str) {
        self.leave_by(&format!("location.href = {}", json!(url)));
    }

    /// What can be seen of an element, with single spaces between its words. Empty if there is no such element.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.run(&format!("document.querySelector({})?.innerText ?? ''", json!(selector)));
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed, and has then stopped writing to its profile.
    fn drop(&mut self) {
        self.process.0.stdin = None;
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
    }
}
