//! What keeps everyone but the user away from the page's API, which controls Docker.
//!
//! | Who | Is refused because |
//! |---|---|
//! | A site that has pointed its name at loopback | Its `Host` is not [ours](RequestHost::of) |
//! | Any other page, a sandbox's too | It has another `Origin`, and cannot read this one's storage |
//! | A container or another user that reaches the port | It cannot read the token's file |
//!
//! No response holds the token. It is no cookie either: browsers send those to every port of
//! `localhost`, and so to the sandboxes.

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue, ORIGIN};
use subtle::ConstantTimeEq;

use crate::host::RequestHost;

/// They let only the page's own files run in it, and keep other pages from framing it, embedding
/// its responses or holding on to its window.
const PROTECTIVE_HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
];

/// Why a call of the API is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("only berth's own page may call this")]
    OtherOrigin,
    #[error("This browser lacks the token. Open the link that `berth serve --link` prints.")]
    NoToken,
}

impl Refusal {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::OtherOrigin => StatusCode::FORBIDDEN,
            Self::NoToken => StatusCode::UNAUTHORIZED,
        }
    }
}

/// Passes a call that has `token`, unless a browser says that another page makes it.
pub(super) fn admit(headers: &HeaderMap, host: &RequestHost, token: &str) -> Result<(), Refusal> {
    let own_origin = host.origin_of(&host.name);
    let is_other_origin = headers.get_all(ORIGIN).iter().any(|origin| *origin != own_origin);
    let is_other_site = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin");
    if is_other_origin || is_other_site {
        return Err(Refusal::OtherOrigin);
    }

    let given =
        headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let has_token = given.is_some_and(|given| given.ct_eq(token.as_bytes()).into());
    if has_token { Ok(()) } else { Err(Refusal::NoToken) }
}

/// Adds the headers that every response of the page's origin has.
pub(super) fn protect(headers: &mut HeaderMap) {
    for (name, value) in PROTECTIVE_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(headers: &[(&'static str, &'static str)]) -> Result<(), Refusal> {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        admit(&headers.collect(), &RequestHost::parse("localhost:9000").unwrap(), "secret")
    }

    #[test]
    fn a_call_needs_the_token_and_no_other_origin() {
        let token = ("authorization", "Bearer secret");
        assert_eq!(check(&[token]), Ok(()));
        assert_eq!(check(&[token, ("origin", "http://localhost:9000")]), Ok(()));

        for origin in ["http://localhost:9001", "http://a.localhost:9000", "http://a.test", "null"]
        {
            assert_eq!(check(&[token, ("origin", origin)]), Err(Refusal::OtherOrigin), "{origin}");
        }
        assert_eq!(check(&[token, ("sec-fetch-site", "same-site")]), Err(Refusal::OtherOrigin));
        for wrong in ["Bearer ", "Bearer secre", "Bearer secrets", "secret"] {
            assert_eq!(check(&[("authorization", wrong)]), Err(Refusal::NoToken), "{wrong}");
        }
        assert_eq!(check(&[("cookie", "token=secret")]), Err(Refusal::NoToken));
    }
}
