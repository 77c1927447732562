//! The names under `.localhost` by which `berth serve` knows a sandbox's HTTP ports.
//!
//! A name is `SERVICE.PROJECT.localhost`. To a browser each sandbox is then a site of its own,
//! whose services may share cookies as they did on `localhost`. The project's name ends in random
//! letters, so no later sandbox inherits a name, with the logins and service workers kept for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};

use super::isolation::PublishedPort;
use crate::base::digest::digest;
use crate::base::names::{ProjectName, shorten, slug};

/// The most characters of a service's label. DNS allows 63, and a digest may be added.
const LABEL_LIMIT: usize = 56;

/// The host name of each service and process that speaks HTTP. It serializes to a map of them.
#[derive(Clone, Debug, Default)]
pub struct HostNames(BTreeMap<String, Named>);

#[derive(Clone, Debug)]
struct Named {
    host: String,
    /// The container's port that the name leads to.
    target: u16,
}

impl HostNames {
    /// Names the services of `ports`. `all` has every service and process of the sandbox.
    pub(crate) fn new(
        project: &ProjectName,
        all: &BTreeSet<&str>,
        ports: &[PublishedPort],
    ) -> Self {
        let mut ports: Vec<_> = ports.iter().filter(|port| port.is_http()).collect();
        ports.sort_by_key(|port| port.web_rank());

        let mut names = BTreeMap::new();
        for PublishedPort { service, target, .. } in ports {
            let named = || Named { host: host_name(project, all, service), target: *target };
            names.entry(service.clone()).or_insert_with(named);
        }
        Self(names)
    }

    /// The name of `port`, if it has one. A service's further ports have their number before its name.
    pub fn of(&self, port: &PublishedPort) -> Option<String> {
        let Named { host, target } = self.0.get(&port.service).filter(|_| port.is_http())?;
        Some(if port.target == *target { host.clone() } else { format!("{}.{host}", port.target) })
    }
}

impl Serialize for HostNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(service, named)| (service, &named.host)))
    }
}

/// The host name of `service`, which is one of `all`.
pub(crate) fn host_name(project: &ProjectName, all: &BTreeSet<&str>, service: &str) -> String {
    let label_of = |name| shorten(&slug(name), LABEL_LIMIT);
    let mut label = label_of(service);
    if label != service && all.iter().any(|other| *other != service && label_of(other) == label) {
        label = format!("{label}-{:.6}", digest(service));
    }
    format!("{label}.{project}.localhost")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::base::names::SandboxName;

    #[test]
    fn only_http_ports_have_names_and_the_likeliest_has_the_short_one() {
        let ports = [("my_api", 9229), ("my_api", 3000), ("db", 5432), ("mail", 25), ("mail", 81)];
        let ports = ports.map(|(service, target)| PublishedPort {
            service: service.to_owned(),
            published: None,
            target,
            protocol: "tcp".to_owned(),
            host_ip: [0; 4].into(),
            original: None,
        });
        let names = HostNames::new(&ProjectName("shop-a".into()), &BTreeSet::new(), &ports);
        let named: Vec<_> = ports.iter().filter_map(|port| names.of(port)).collect();
        insta::assert_snapshot!(named.join(" "), @"9229.my-api.shop-a.localhost my-api.shop-a.localhost mail.shop-a.localhost");
        insta::assert_snapshot!(serde_json::json!(names), @r#"{"mail":"mail.shop-a.localhost","my_api":"my-api.shop-a.localhost"}"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn names_are_valid_and_distinct(
            repository in ".{0,80}",
            branch in ".{0,80}",
            services in prop::collection::btree_set("(a{60})?[aA._-]{1,3}", 1..12),
        ) {
            let project = ProjectName::generate(&repository, &SandboxName(branch)).unwrap();
            let all: BTreeSet<_> = services.iter().map(String::as_str).collect();
            let names: BTreeSet<_> = all.iter().map(|one| host_name(&project, &all, one)).collect();
            prop_assert_eq!(names.len(), all.len());

            let label = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
            let valid = regex::Regex::new(&format!(r"^({label}\.){{2}}localhost$")).unwrap();
            prop_assert!(names.iter().all(|name| valid.is_match(name)), "{names:?}");
        }
    }
}
