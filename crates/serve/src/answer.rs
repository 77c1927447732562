//! The responses that the server makes itself.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Response, StatusCode};

/// A response whose body is a sandbox's, or the server's own.
pub(crate) type Answer = Response<Either<Incoming, UnsyncBoxBody<Bytes, Infallible>>>;

pub(crate) const HTML: &str = "text/html; charset=utf-8";
pub(crate) const TEXT: &str = "text/plain; charset=utf-8";

/// A response that no browser keeps, or takes for another type.
pub(crate) fn answer(
    status: StatusCode,
    media_type: &'static str,
    body: impl Into<Bytes>,
) -> Answer {
    let mut response = Response::new(Either::Right(Full::new(body.into()).boxed_unsync()));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// An error's message, and then what it lists and its hints.
pub(crate) fn error_lines(error: &provision::Error) -> Vec<String> {
    let problems = error.problems().iter().map(ToString::to_string);
    let mut lines: Vec<_> = [error.to_string()].into_iter().chain(problems).collect();
    if let provision::Error::UnsavedWork { work, .. } = error {
        lines.extend(work.iter().map(ToString::to_string));
    }
    lines.extend(error.hints());
    lines
}
