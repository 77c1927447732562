//! Which engine is picked.

use std::fs;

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
    insta::assert_snapshot!(resolve(&plain, &[("DOCKER_HOST", "ssh://me@build")]), @"cannot use the Docker engine at ssh://me@build (from DOCKER_HOST): only unix:// and tcp:// are supported");
    insta::assert_snapshot!(resolve(&plain, &[("DOCKER_HOST", "tcp://build:2376"), ("DOCKER_TLS_VERIFY", "1")]), @"cannot use the Docker engine at tcp://build:2376 (from DOCKER_HOST): TLS is not supported");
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
    ] {
        assert_eq!(Endpoint::parse(address).unwrap().is_local(), local, "{address}");
    }
}
