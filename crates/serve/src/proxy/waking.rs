//! Waking a parked sandbox once, however many requests are waiting for it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use provision::{ProjectName, Sandbox};
use runtime::Phase;
use tokio::sync::watch;

use super::notice::Notice;
use crate::answer::error_lines;
use crate::server::{Event, Reporter};

/// How long the reload of a progress page is held, so that it ends the moment the sandbox is up.
const RELOAD_HOLD: Duration = Duration::from_secs(1);
/// How long a failure is kept for a progress page, whose reload would otherwise only try again.
const FAILURE_KEPT_FOR: Duration = Duration::from_secs(2);

/// The sandboxes that are being woken, or have just been.
pub(super) struct Waker {
    report: Reporter,
    wakings: Mutex<HashMap<ProjectName, watch::Receiver<Progress>>>,
}

#[derive(Default)]
struct Progress {
    /// What each service is doing, in a word.
    services: BTreeMap<String, &'static str>,
    ended_at: Option<Instant>,
    /// The lines of the error, if it has ended with one.
    failure: Option<Vec<String>>,
}

impl Waker {
    pub(super) fn new(report: Reporter) -> Self {
        Self { report, wakings: Mutex::default() }
    }

    /// Returns when `sandbox` is up. A browser gets a notice of the progress instead of a long wait.
    pub(super) async fn wake(&self, sandbox: &Sandbox, is_browser: bool) -> Result<(), Notice> {
        let (mut progress, hold) = {
            let mut wakings = self.wakings.lock().unwrap_or_else(PoisonError::into_inner);
            match wakings.get(sandbox.project()) {
                Some(known) if known.borrow().is_news(is_browser) => (known.clone(), RELOAD_HOLD),
                _ => {
                    let progress = self.begin(sandbox.clone());
                    wakings.insert(sandbox.project().clone(), progress.clone());
                    (progress, Duration::ZERO)
                }
            }
        };

        let hold = if is_browser { hold } else { Duration::MAX };
        let end = progress.wait_for(|now| now.ended_at.is_some());
        drop(tokio::time::timeout(hold, end).await);

        let now = progress.borrow();
        match (&now.failure, now.ended_at) {
            (Some(lines), _) => Err(Notice::Failed(lines.clone())),
            (None, Some(_)) => Ok(()),
            (None, None) => {
                Err(Notice::Waking { name: sandbox.name().clone(), services: now.services.clone() })
            }
        }
    }

    /// Forgets the wakings that are over.
    pub(super) fn sweep(&self) {
        let mut wakings = self.wakings.lock().unwrap_or_else(PoisonError::into_inner);
        wakings.retain(|_, progress| progress.borrow().is_news(true));
    }

    /// Wakes `sandbox` in a task of its own, which a client that gives up does not cut short.
    fn begin(&self, sandbox: Sandbox) -> watch::Receiver<Progress> {
        let (progress, receiver) = watch::channel(Progress::default());
        let report = self.report.clone();
        tokio::spawn(async move {
            let project = sandbox.project();
            let observer = |event| match event {
                provision::Event::Service(event) => progress.send_modify(|now| {
                    now.services.insert(event.service, word_for(&event.phase));
                }),
                provision::Event::Warning(problem) => {
                    report(Event::Warning(format!("{project}: {problem}")))
                }
                _ => {}
            };
            let outcome = sandbox.wake(&observer).await;
            match &outcome {
                Ok(true) => report(Event::Woken(project.clone())),
                Ok(false) => {}
                Err(error) => report(Event::Warning(format!("{project}: {error}"))),
            }
            progress.send_modify(|now| {
                now.ended_at = Some(Instant::now());
                now.failure = outcome.err().as_ref().map(error_lines);
            });
        });
        receiver
    }
}

impl Progress {
    /// Whether a request should hear of this waking, and not begin another.
    fn is_news(&self, is_browser: bool) -> bool {
        self.ended_at.is_none_or(|ended_at| {
            is_browser && self.failure.is_some() && ended_at.elapsed() < FAILURE_KEPT_FOR
        })
    }
}

fn word_for(phase: &Phase) -> &'static str {
    match phase {
        Phase::Waiting(_) => "waiting",
        Phase::Ready | Phase::Completed => "ready",
        Phase::Failed(_) => "failed",
        _ => "starting",
    }
}
