//! The calls that the page makes. Each has passed the guard, and is answered in JSON.

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, Either, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, StatusCode};
use provision::data::SaveOptions;
use provision::{Berth, DoneOptions, FocusOptions, Result, Sandbox, Scope, Target, UpOptions};
use runtime::LogOptions;
use serde::Serialize;
use serde_json::json;

use crate::answer::{Answer, answer, error_lines};

const JSON: &str = "application/json";
/// How many of each service's earlier lines a log begins with.
const LOG_TAIL: u32 = 200;

/// Carries out a call, in a task of its own, so that closing the tab does not cut it short.
pub(super) async fn answer_call(berth: Berth, request: Request<Incoming>) -> Answer {
    match tokio::spawn(async move { call(&berth, request).await }).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) => failure(StatusCode::CONFLICT, &error_lines(&error)),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, &[error.to_string()]),
    }
}

/// An answer whose `error` has the lines of a message.
pub(super) fn failure(status: StatusCode, lines: &[String]) -> Answer {
    answer(status, JSON, json!({ "error": lines }).to_string())
}

async fn call(berth: &Berth, request: Request<Incoming>) -> Result<Answer> {
    let (head, _) = request.into_parts();
    let method = head.method.as_str();
    let path: Vec<_> = head.uri.path().split('/').skip(2).collect();
    let (project, action) = match (method, path.as_slice()) {
        ("GET", ["token"]) => return Ok(success(true)),
        ("GET", ["sandboxes"]) => return Ok(success(berth.list(Scope::All).await?)),
        (_, ["sandboxes", project, action]) => (*project, *action),
        _ => return Ok(not_found()),
    };

    // It goes by the Compose project, as a branch's name could mean several.
    let mut all = berth.sandboxes(Scope::All)?.into_iter();
    let Some(sandbox) = all.find(|each| each.project().as_str() == project) else {
        return Ok(not_found());
    };
    let target = Target::at(sandbox.worktree()).named(project.to_owned());
    let mut query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let name = query.find(|(key, _)| key == "name").unwrap_or_default().1;

    Ok(match (method, action) {
        ("GET", "details") => success(sandbox.details().await?),
        ("GET", "logs") => follow_logs(&sandbox).await?,
        ("GET", "snapshots") => success(berth.checked_snapshots(&target, &drop).await?),
        ("POST", "start") => {
            success(berth.up(&target, &UpOptions::default().keep(true), &drop).await?)
        }
        ("POST", "stop") => success(sandbox.stop(&drop).await?),
        ("POST", "focus") => success(sandbox.focus(&FocusOptions::default(), &drop).await?),
        ("POST", "unfocus") => success(berth.unfocus(&[sandbox], &drop).await?),
        ("POST", "save") => success(sandbox.save(&name, SaveOptions::default(), &drop).await?),
        ("POST", "restore") => success(sandbox.restore(&name, &drop).await?),
        ("POST", "done") => success(sandbox.remove(DoneOptions::default(), &drop).await?),
        _ => not_found(),
    })
}

/// A line of JSON for each line of the sandbox's logs, until its services end or the page leaves.
async fn follow_logs(sandbox: &Sandbox) -> Result<Answer> {
    let lines = sandbox.logs(&[], LogOptions::default().follow(true).tail(LOG_TAIL)).await?;
    let frames = lines.map(|line| {
        let line = match line {
            Ok(line) => json!(line),
            Err(error) => json!({ "service": "berth", "text": error.to_string() }),
        };
        Ok(Frame::data(Bytes::from(format!("{line}\n"))))
    });
    let head = answer(StatusCode::OK, "application/jsonl", "");
    Ok(head.map(|_| Either::Right(StreamBody::new(frames).boxed_unsync())))
}

fn success(result: impl Serialize) -> Answer {
    match serde_json::to_vec(&result) {
        Ok(body) => answer(StatusCode::OK, JSON, body),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, &[error.to_string()]),
    }
}

fn not_found() -> Answer {
    failure(StatusCode::NOT_FOUND, &["there is no such sandbox or call".to_owned()])
}
