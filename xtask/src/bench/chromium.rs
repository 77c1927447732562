//! Times pages in one tab of headless Chromium, through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Runs before a page's own scripts. `shown` is the time of the first frame with enough elements.
const WATCH: &str = "globalThis.shown = new Promise((resolve, reject) => {
  setTimeout(reject, 60000);
  const watcher = new MutationObserver(() => {
    if (document.querySelectorAll(SELECTOR).length < COUNT) return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  watcher.observe(document, { childList: true, subtree: true });
})";

/// Dropping it closes the browser.
pub(super) struct Tab {
    browser: Child,
    messages: BufReader<ChildStdout>,
    session: Value,
    /// Whatever is not for loopback goes here, and no further.
    _proxy: TcpListener,
}

impl Tab {
    /// A tab in which a page counts as shown once it has `count` elements of `selector`.
    pub(super) fn open(profile: &Path, selector: &str, count: usize) -> Result<Self> {
        let proxy = TcpListener::bind("127.0.0.1:0")?;
        let line = "exec chromium --headless --no-sandbox --remote-debugging-pipe \
                    --window-size=1280,800 \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1";
        let mut command = Command::new("sh");
        command.args(["-c", line, "sh", &format!("--proxy-server={}", proxy.local_addr()?)]);
        command.arg(format!("--user-data-dir={}", profile.display())).env("LC_ALL", "C.UTF-8");
        let mut browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let messages = BufReader::new(browser.stdout.take().context("no pipe was made")?);
        let mut tab = Self { browser, messages, session: Value::Null, _proxy: proxy };

        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" }))?;
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        tab.session = tab.call("Target.attachToTarget", attach)?["sessionId"].take();
        let source = WATCH.replace("SELECTOR", &json!(selector).to_string());
        let source = source.replace("COUNT", &count.to_string());
        tab.call("Page.enable", json!({}))?;
        tab.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": source }))?;
        Ok(tab)
    }

    /// The seconds from the start of a visit to `url` until it is shown. It then leaves the page.
    pub(super) fn time_load(&mut self, url: &str) -> Result<f64> {
        self.call("Page.navigate", json!({ "url": url }))?;
        let wait = json!({ "expression": "shown", "awaitPromise": true });
        let shown = self.call("Runtime.evaluate", wait)?["result"]["value"].as_f64();
        self.call("Page.navigate", json!({ "url": "about:blank" }))?;
        Ok(shown.context("the page was never shown")? / 1000.0)
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut call = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        write!(self.browser.stdin.as_ref().context("no pipe was made")?, "{call}\0")?;
        loop {
            let mut bytes = Vec::new();
            self.messages.read_until(0, &mut bytes)?;
            ensure!(bytes.pop() == Some(0), "`chromium` has ended, or is not installed");
            let mut message: Value = serde_json::from_slice(&bytes)?;
            if message["id"] == 1 {
                ensure!(message["error"].is_null(), "{method} failed: {}", message["error"]);
                return Ok(message["result"].take());
            }
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        // This closes the pipe, and with that the browser.
        let _ = self.browser.wait();
    }
}
