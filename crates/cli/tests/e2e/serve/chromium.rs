//! One tab of headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Child;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::world::World;

/// Dropping it closes the browser.
pub(super) struct Tab {
    browser: Child,
    messages: Receiver<Value>,
    last_id: u32,
    session: Option<String>,
    /// Whatever is not for loopback goes here, and no further.
    _proxy: TcpListener,
}

impl Tab {
    pub(super) fn open(world: &World) -> Self {
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        // In the C locale, a page that uses storage hangs if the profile's path has an accent.
        let line = format!(
            "LC_ALL=C.UTF-8 exec chromium --headless --no-sandbox --remote-debugging-pipe \
             --user-data-dir=profile --proxy-server={} 3<&0 4>&1 </dev/null >/dev/null 2>&1",
            proxy.local_addr().unwrap()
        );
        let mut browser = world.command(&world.root, "sh", "-c").arg(line).spawn();
        let pipe = BufReader::new(browser.stdout.take().unwrap());
        let (sender, messages) = channel();
        thread::spawn(move || {
            let mut all =
                pipe.split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            all.try_for_each(|message| sender.send(message))
        });
        let mut tab = Self { browser, messages, last_id: 0, session: None, _proxy: proxy };

        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached = tab.call(
            "Target.attachToTarget",
            json!({ "targetId": target["targetId"], "flatten": true }),
        );
        tab.session = attached["sessionId"].as_str().map(str::to_owned);
        tab
    }

    pub(super) fn go(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    /// The value of `script` in the page. It is null if that throws, or if the page goes meanwhile.
    pub(super) fn run(&mut self, script: &str) -> Value {
        let call = json!({ "expression": script, "awaitPromise": true, "returnByValue": true });
        self.call("Runtime.evaluate", call)["result"]["value"].take()
    }

    /// Waits until `script` is true.
    #[track_caller]
    pub(super) fn wait_for(&mut self, script: &str) {
        let began = Instant::now();
        let has_held =
            (0..).take_while(|_| began.elapsed() < Duration::from_secs(120)).any(|_: u32| {
                thread::sleep(Duration::from_millis(100));
                self.run(script) == true
            });
        assert!(has_held, "never {script}:\n{}", self.run("document.body.innerText"));
    }

    /// Waits until the element of `selector` shows `text`.
    #[track_caller]
    pub(super) fn sees(&mut self, selector: &str, text: &str) {
        self.wait_for(&format!(
            "document.querySelector({selector:?}).innerText.includes({text:?})"
        ));
    }

    /// Waits until the element of `selector` takes the focus, and types `text` and Enter.
    #[track_caller]
    pub(super) fn enter(&mut self, selector: &str, text: &str) {
        self.wait_for(&format!(
            "(it => (it.focus(), it.matches(':focus:not([aria-disabled=true])')))(document.querySelector({selector:?}))"
        ));
        self.call("Input.insertText", json!({ "text": text }));
        let key =
            json!({ "type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r" });
        self.call("Input.dispatchKeyEvent", key);
    }

    /// Presses the key that scripts know by this name.
    pub(super) fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut call = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            call["sessionId"] = json!(session);
        }
        write!(self.browser.stdin.as_ref().unwrap(), "{call}\0").unwrap();
        // A page that hangs must fail the test, and not hold it up for ever.
        let patience = Duration::from_secs(if method == "Runtime.evaluate" { 10 } else { 120 });
        loop {
            match self.messages.recv_timeout(patience) {
                Ok(mut message) if message["id"] == self.last_id => {
                    return message["result"].take();
                }
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => return Value::Null,
                Err(RecvTimeoutError::Disconnected) => panic!("Chromium has ended"),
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
