//! The calls that the page makes. Each has passed the guard, and is answered in JSON.

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use provision::{Berth, Scope, Target, UpOptions};
use serde::Serialize;
use serde_json::json;

use crate::answer::{Answer, answer, error_lines};

const JSON: &str = "application/json";

/// Carries out the calls.
pub(super) struct Api {
    berth: Berth,
}

impl Api {
    pub(super) fn new(berth: Berth) -> Self {
        Self { berth }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Answer {
        let berth = self.berth.clone();
        let path: Vec<_> = request.uri().path().split('/').skip(2).collect();
        match (request.method(), path.as_slice()) {
            (&Method::GET, ["token"]) => answer(StatusCode::OK, JSON, "true"),
            (&Method::GET, ["sandboxes"]) => {
                call(async move { berth.list(Scope::All).await }).await
            }
            (&Method::POST, ["sandboxes", project, "start"]) => {
                let Some(target) = self.target(project) else { return not_found() };
                call(
                    async move { berth.up(&target, &UpOptions::default().keep(true), &drop).await },
                )
                .await
            }
            _ => not_found(),
        }
    }

    /// The sandbox of exactly this Compose project. A branch's name could mean several.
    fn target(&self, project: &str) -> Option<Target> {
        let all = self.berth.sandboxes(Scope::All).ok()?;
        let sandbox = all.iter().find(|each| each.project().as_str() == project)?;
        Some(Target::at(sandbox.worktree()).named(Some(project.to_owned())))
    }
}

/// Answers with the result of `operation`. That runs in a task of its own, so that closing the tab
/// does not cut it short.
async fn call<T: Serialize + Send + 'static>(
    operation: impl Future<Output = provision::Result<T>> + Send + 'static,
) -> Answer {
    let internal = |error: String| failure(StatusCode::INTERNAL_SERVER_ERROR, &[error]);
    match tokio::spawn(operation).await {
        Ok(Ok(result)) => match serde_json::to_vec(&result) {
            Ok(body) => answer(StatusCode::OK, JSON, body),
            Err(error) => internal(error.to_string()),
        },
        Ok(Err(error)) => failure(StatusCode::CONFLICT, &error_lines(&error)),
        Err(error) => internal(error.to_string()),
    }
}

/// An answer whose `error` has the lines of a message.
pub(super) fn failure(status: StatusCode, lines: &[String]) -> Answer {
    answer(status, JSON, json!({ "error": lines }).to_string())
}

fn not_found() -> Answer {
    failure(StatusCode::NOT_FOUND, &["there is no such sandbox or call".to_owned()])
}
