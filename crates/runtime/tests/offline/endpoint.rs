//! Which engine is picked.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use runtime::Endpoint;
use tempfile::TempDir;

/// The SHA-256 of `colima`, by which the Docker CLI files that context.
const COLIMA: &str = "f24fd3749c1368328e2b149bec149cb6795619f244c5b584e844961215dadd16";

fn home(config: &str) -> TempDir {
    let home = tempfile::Builder::new().prefix("hôme ").tempdir().unwrap();
    let context = home.path().join(".docker/contexts/meta").join(COLIMA);
    fs::create_dir_all(&context).unwrap();
    let meta = r#"{"Name":"colima","Endpoints":{"docker":{"Host":"unix:///colima.sock"}}}"#;
    fs::write(context.join("meta.json"), meta).unwrap();
    fs::write(home.path().join(".docker/config.json"), config).unwrap();
    home
}

fn resolve(home: &TempDir, variables: &[(&str, &str)]) -> String {
    let lookup = |name: &str| match variables.iter().find(|(key, _)| *key == name) {
        Some((_, value)) => Some((*value).to_owned()),
        None => (name == "HOME").then(|| home.path().to_str().unwrap().to_owned()),
    };
    Endpoint::resolve(lookup).map_or_else(|error| error.to_string(), |found| found.to_string())
}

#[test]
fn the_host_beats_the_context_variable_which_beats_the_current_context() {
    const DEFAULT: &str = "unix:///var/run/docker.sock";
    let chosen = home("\u{feff}{\"currentContext\": \"colima\"}\r\n");
    let plain = home("");
    assert_eq!(resolve(&plain, &[]), DEFAULT);
    assert_eq!(resolve(&plain, &[("DOCKER_CONTEXT", "colima")]), "unix:///colima.sock");
    assert_eq!(resolve(&chosen, &[("DOCKER_HOST", "")]), "unix:///colima.sock");
    assert_eq!(resolve(&chosen, &[("DOCKER_CONTEXT", "default")]), DEFAULT);
    assert_eq!(resolve(&chosen, &[("DOCKER_CONFIG", plain.path().to_str().unwrap())]), DEFAULT);
    let both = [("DOCKER_CONTEXT", "colima"), ("DOCKER_HOST", "tcp://build")];
    assert_eq!(resolve(&chosen, &both), "tcp://build:2375");
}

#[test]
fn what_cannot_be_used_is_explained() {
    let plain = home("{}");
    insta::assert_snapshot!(resolve(&plain, &[("DOCKER_HOST", "npipe://build")]), @"cannot use the Docker engine at npipe://build (from DOCKER_HOST): only unix://, tcp:// and ssh:// are supported");
    insta::assert_snapshot!(resolve(&plain, &[("DOCKER_CONTEXT", "gone")]), @"the Docker context `gone` does not exist");
    assert!(
        resolve(&home("{\n  oops"), &[])
            .ends_with("config.json: key must be a string at line 2 column 3")
    );
}

#[test]
fn sockets_and_loopback_are_local() {
    for (address, local) in [
        ("unix:///run/docker.sock", true),
        ("tcp://localhost:2375", true),
        ("tcp://[::1]", true),
        ("127.0.0.1:2375", true),
        ("tcp://build:2375", false),
        ("ssh://localhost", false),
    ] {
        assert_eq!(Endpoint::parse(address).unwrap().is_local(), local, "{address}");
    }
}

#[test]
fn an_endpoints_variables_select_it_again() {
    let home = home("{}");
    fs::create_dir_all(home.path().join(".docker/contexts/tls").join(COLIMA).join("docker"))
        .unwrap();
    let meta = home.path().join(".docker/contexts/meta").join(COLIMA).join("meta.json");
    fs::write(meta, r#"{"Endpoints":{"docker":{"Host":"tcp://build"}}}"#).unwrap();
    let home = home.path().to_str().unwrap();

    let mut all = Vec::new();
    for given in [
        &[("DOCKER_HOST", "ssh://me@build:22"), ("DOCKER_TLS_VERIFY", "1")][..],
        &[("DOCKER_HOST", "tcp://build"), ("DOCKER_TLS_VERIFY", "yes")],
        &[("DOCKER_HOST", "build:1"), ("DOCKER_TLS", "1"), ("DOCKER_CERT_PATH", "/certs")],
        &[("DOCKER_CONTEXT", "colima")],
    ] {
        let given = BTreeMap::from_iter([("HOME", home)].iter().chain(given).copied());
        let endpoint = Endpoint::resolve(|name| Some(given.get(name)?.to_string())).unwrap();
        let variables = endpoint.variables();
        assert_eq!(Endpoint::resolve(|name| variables.get(name)?.clone()).unwrap(), endpoint);
        let set = variables
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
        all.push(format!("{endpoint}: {}", Vec::from_iter(set).join(" ").replace(home, "~")));
    }
    insta::assert_snapshot!(all.join("\n"), @r"
    ssh://me@build:22: DOCKER_HOST=ssh://me@build:22
    tcp://build:2376: DOCKER_CERT_PATH=~/.docker DOCKER_HOST=tcp://build:2376 DOCKER_TLS_VERIFY=1
    tcp://build:1: DOCKER_CERT_PATH=/certs DOCKER_HOST=tcp://build:1 DOCKER_TLS=1
    tcp://build:2376: DOCKER_CONFIG=~/.docker DOCKER_CONTEXT=colima
    ");
}

#[test]
fn links_are_followed_to_a_socket_that_is_not_there() {
    let home = home("{}");
    let root = home.path().canonicalize().unwrap();
    symlink(".docker", root.join("run")).unwrap();
    symlink("run/off.sock", root.join("docker.sock")).unwrap();
    let at = |path: &str| Endpoint::parse(&format!("unix://{}/{path}", root.display())).unwrap();
    assert_eq!(at("docker.sock").canonical(), at(".docker/off.sock"));
}
