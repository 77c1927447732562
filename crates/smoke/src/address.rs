//! Reads the host and port out of a target variable.

use std::fmt;

use crate::pattern::pattern;

/// Where a target variable points.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Address {
    /// A name or an IP address, in lower case and without brackets. A bare port has `localhost`.
    pub host: String,
    /// The port, if written or implied by `http` or `https`.
    pub port: Option<u16>,
}

impl Address {
    /// Whether the host is `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }

    /// Reads a URL, `host:port`, a host or a port. What clients could read in two ways is refused.
    pub(crate) fn parse(value: &str) -> Option<Self> {
        if let Ok(port) = value.parse() {
            return Some(Self { host: "localhost".into(), port: Some(port) });
        }

        let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Database URLs let the query replace the host.
        let redirects =
            |pair: &str| ["host=", "hostaddr=", "port="].iter().any(|k| pair.starts_with(k));
        if !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-:".contains(c))
            || value.contains(|c: char| c == '\\' || c.is_whitespace())
            || authority.matches('@').count() > 1
            || tail.contains('@')
            || tail.contains("://")
            || tail.split(['?', '&']).any(redirects)
        {
            return None;
        }

        let endpoint = authority.rsplit('@').next()?;
        let (host, port) = match endpoint.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => endpoint.split_at(endpoint.find(':').unwrap_or(endpoint.len())),
        };
        let port = match (port, scheme) {
            ("", "http") => Some(80),
            ("", "https") => Some(443),
            ("", _) => None,
            _ => Some(port.strip_prefix(':')?.parse().ok()?),
        };
        let is_host = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
        (is_host && !host.is_empty()).then(|| Self { host: host.to_lowercase(), port })
    }

    /// `value`, which [`parse`](Self::parse) reads, with another port and the rest unchanged.
    pub(crate) fn with_port(value: &str, port: u16) -> String {
        if value.parse::<u16>().is_ok() {
            return port.to_string();
        }
        let up_to_port = pattern!(r"^((?:.*://)?(?:.*@)?(?:\[.*?\]|[^:/?#]*))(?::\d+)?");
        up_to_port.replace(value, format!("${{1}}:{port}")).into_owned()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]")?;
        } else {
            f.write_str(host)?;
        }
        if let Some(port) = port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn an_address_is_read_one_way_or_not_at_all() {
        for (value, expected) in [
            ("8001", Some("localhost:8001")),
            ("api", Some("api")),
            ("http://LocalHost:8001/v1?a=b", Some("localhost:8001")),
            ("https://api", Some("api:443")),
            ("postgres://me:pw@[::1]:5433/shop", Some("[::1]:5433")),
            ("http://localhost:8001@prod.example", Some("prod.example:80")),
            ("http://prod.example\\@localhost:8001", None),
            ("http://localhost:8001#@prod.example", None),
            ("prod.example/?next=http://localhost:8001", None),
            ("postgres://localhost:5433/shop?host=prod.example", None),
            ("localhost:8001,prod.example:8001", None),
            ("http://localhost:8001/,http://prod.example", None),
            ("", None),
        ] {
            let found = Address::parse(value).map(|address| address.to_string());
            assert_eq!(found.as_deref(), expected, "{value}");
        }
    }

    #[test]
    fn only_the_port_is_replaced() {
        for (value, expected) in [
            ("8001", "9"),
            ("api", "api:9"),
            ("api:8001", "api:9"),
            ("https://api/v1?at=1:2", "https://api:9/v1?at=1:2"),
            ("jdbc:postgres://me:8001@[::1]:8001/8001", "jdbc:postgres://me:8001@[::1]:9/8001"),
        ] {
            assert_eq!(Address::with_port(value, 9), expected);
        }
    }
}
