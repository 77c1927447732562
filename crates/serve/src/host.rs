//! The host that a request is for.

use hyper::header::{HOST, HeaderValue};
use hyper::http::uri::Authority;
use hyper::{Method, Request};

/// The names under which the fleet's page is served.
const PAGE_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// A request's `Host`, which is known to mean this machine.
///
/// Its port is the one that the client used, which is not ours behind `ssh -L`. Links are built
/// from it.
#[derive(Debug)]
pub(crate) struct RequestHost {
    /// In lower case.
    pub(crate) name: String,
    pub(crate) port: u16,
    /// As the client wrote it.
    pub(crate) header: HeaderValue,
}

impl RequestHost {
    /// `None` for any other host, as when a site has pointed its own name at loopback.
    pub(crate) fn of<B>(request: &Request<B>) -> Option<Self> {
        let mut headers = request.headers().get_all(HOST).iter();
        let header = headers.next().filter(|_| headers.next().is_none())?.clone();
        let authority = Authority::try_from(header.as_bytes()).ok()?;
        let is_for_another = request.uri().authority().is_some_and(|other| *other != authority);
        if is_for_another || request.method() == Method::CONNECT {
            return None;
        }

        let name = authority.host().to_ascii_lowercase();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
        let is_sandbox = name.ends_with(".localhost") && name.bytes().all(is_plain);
        let host = Self { name, port: authority.port_u16().unwrap_or(80), header };
        (is_sandbox || host.is_page()).then_some(host)
    }

    /// Whether it is the host of the fleet's page, and not a sandbox's name.
    pub(crate) fn is_page(&self) -> bool {
        PAGE_NAMES.contains(&self.name.as_str())
    }

    /// The origin by which the same client reaches `name`.
    pub(crate) fn origin_of(&self, name: &str) -> String {
        match self.port {
            80 => format!("http://{name}"),
            port => format!("http://{name}:{port}"),
        }
    }
}

#[cfg(test)]
impl RequestHost {
    pub(crate) fn parse(host: &str) -> Option<Self> {
        Self::of(&Request::get("/").header(HOST, host).body(()).unwrap())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_always_mean_this_machine_are_served() {
        for page in ["localhost", "LOCALHOST:1", "127.0.0.1:7420", "[::1]:7420"] {
            assert!(RequestHost::parse(page).unwrap().is_page(), "{page}");
        }
        assert!(!RequestHost::parse("Web.a.localhost:1").unwrap().is_page());
        for other in
            ["", "a.test", "localhost.a.test", "alocalhost", "localhost@a.test", "'.localhost"]
        {
            assert!(RequestHost::parse(other).is_none(), "{other}");
        }
    }

    #[test]
    fn a_request_names_one_host() {
        let host = |request: hyper::http::request::Builder| {
            RequestHost::of(&request.header(HOST, "a.localhost").body(()).unwrap())
        };
        assert!(host(Request::get("http://a.localhost/")).is_some());
        assert!(host(Request::get("http://localhost/")).is_none());
        assert!(host(Request::get("/").header(HOST, "localhost")).is_none());
        assert!(host(Request::connect("a.localhost")).is_none());
    }
}
