//! What a sandbox's containers can do with the page.

use std::path::Path;

use super::server::{Serve, status_of};
use crate::world::{TestEngine, World};

/// The host's network reaches loopback, as every container does with Docker Desktop.
const COMPOSE: &str = "services:
  app:
    image: berth-example/base
    command: sleep infinity
    init: true
    stop_grace_period: 0s
    network_mode: host
    userns_mode: host
    volumes: ['.:/app']
";
const SETTINGS: &str = "[sandbox.share]\nnetworks = ['host']\n";

#[test]
fn a_container_that_reaches_the_port_gets_no_token_and_presses_no_button() {
    let world = World::new(&[("compose.yaml", COMPOSE), ("infra.toml", SETTINGS)]);
    let serve = Serve::start(&world, "");
    let sandbox = world.sandbox("a");

    let (port, project) = (serve.port, &sandbox.project);
    let as_page = format!("Origin: http://localhost:{port}\\r\\nSec-Fetch-Site: same-origin");
    let script = format!(
        r#"for line in 'GET /' 'GET /api.js' 'GET /serve.json' 'GET /api/token' 'GET /api/sandboxes' \
            'POST /api/sandboxes/{project}/stop' 'POST /api/sandboxes/{project}/done'; do
            for guess in '' 'Bearer ' 'Bearer null'; do
                printf '%s HTTP/1.0\r\nHost: localhost:{port}\r\n{as_page}\r\n' "$line" >/tmp/request
                printf 'Authorization: %s\r\n\r\n' "$guess" >>/tmp/request
                busybox nc 127.0.0.1 {port} -e sh -c 'cat /tmp/request; cat >>/tmp/replies'
            done
        done; cat /tmp/replies; env"#
    );
    let requests = world.berth(&sandbox.dir, "exec app -- sh -ec").arg(script);
    if !TestEngine::current().shares_loopback() {
        requests.exits(1).says("Connection refused");
        return;
    }
    let seen = requests.ok();
    let statuses = seen.stdout.split("HTTP/1.0 ").skip(1).map(|reply| &reply[..3]);
    let expected = ["200", "200", "404", "401", "401", "401", "401"].map(|status| [status; 3]);
    assert_eq!(statuses.collect::<Vec<_>>(), expected.concat());
    assert!(!seen.stdout.contains(&serve.token));
    assert_eq!(status_of(&world, &sandbox)["state"], "running");

    // The token is in one file, which is in nothing that the container is given.
    let found = world.command(&world.root, "grep", "-rlF").arg(&serve.token).arg(".").ok();
    assert_eq!(found.stdout, "./state/serve.json\n");
    let given = world.docker(&format!("inspect {project}-app-1")).ok();
    assert!(!given.stdout.contains(&serve.token));
    for mount in given.json()[0]["Mounts"].as_array().unwrap() {
        let source = Path::new(mount["Source"].as_str().unwrap());
        assert!(!world.home.join("serve.json").starts_with(source), "{mount}");
    }
}
