//! An engine behind a TLS listener on loopback, with a CA of the test's own.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use super::far_engine::FarEngine;
use super::{get, selecting, world};
use crate::world::{Sandbox, World};

/// Makes a CA and one certificate of it, for both sides, in a folder as Docker wants it.
fn certificates(world: &World, name: &str) -> PathBuf {
    let folder = world.root.join(name);
    fs::create_dir(&folder).unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for words in [
        "-subj /CN=ca -keyout ca-key.pem -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=engine -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        world.command(&folder, "openssl", &format!("{request} {words}")).ok();
    }
    folder
}

#[test]
#[ignore = "slow: starts a second engine"]
fn variables_and_a_context_both_reach_an_engine_over_tls() {
    let world = world();
    let [ours, foreign] = ["ours", "foreign"].map(|name| certificates(&world, name));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp://{}", listener.local_addr().unwrap());
    let far = FarEngine::with_tls(&world, listener, &ours);

    let berth = |words: &str| world.berth(&world.main, words);
    let with = |folder: &Path| {
        let folder = ("DOCKER_CERT_PATH", folder.display().to_string());
        [("DOCKER_HOST", address.clone()), ("DOCKER_TLS_VERIFY", "1".to_owned()), folder]
    };
    selecting(berth("new a"), &with(&foreign)).exits(1).says("certificate");
    let a = Sandbox::from(selecting(berth("new a --json"), &with(&ours)).ok().json());

    // A folder of Docker's settings that has the context, and finds the same plugins.
    let config = world.root.join("docker");
    fs::create_dir(&config).unwrap();
    let plugins =
        world.docker("info --format '{{range .ClientInfo.Plugins}}{{println .Path}}{{end}}'");
    fs::create_dir(config.join("cli-plugins")).unwrap();
    for plugin in plugins.ok().stdout.lines().filter(|line| !line.is_empty()).map(Path::new) {
        let link = config.join("cli-plugins").join(plugin.file_name().unwrap());
        std::os::unix::fs::symlink(plugin, link).unwrap();
    }
    let config = [("DOCKER_CONFIG", config.display().to_string())];
    let at = ours.display();
    let settings = format!("host={address},ca={at}/ca.pem,cert={at}/cert.pem,key={at}/key.pem");
    selecting(world.docker("context create far --docker"), &config).arg(settings).ok();
    selecting(world.docker("context use far"), &config).ok();
    let b = Sandbox::from(selecting(berth("new b --from a --json"), &config).ok().json());

    for sandbox in [a, b] {
        assert_eq!(get(sandbox.port("web", 80), "/").unwrap(), "hello\n");
        let berth = |words: &str| world.berth(&sandbox.dir, words).ok();
        berth("shell -- docker ps").prints(&sandbox.project);
        berth("restart");
        berth("done");
    }
    assert_eq!(far.objects(), "");
}
