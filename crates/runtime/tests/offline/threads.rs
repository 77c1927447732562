//! Every public future and stream is `Send`, so callers can spawn it on any runtime. The compiler
//! does the checking, and a test sees to it that no function is left out.

#![expect(dead_code, reason = "most of these functions only have to compile")]

use std::collections::BTreeMap;
use std::fs;
use std::future::{pending, ready};
use std::path::Path;
use std::time::{Duration, SystemTime};

use runtime::agent::{DefaultContainer, Run, RunRequest, StackNetwork, Workspace};
use runtime::data::{CopyPlan, Location, Postgres, Storage};
use runtime::relay::{Publication, RelayImage, Tunnel};
use runtime::{
    AccessWatch, Compose, ComposeProject, CreateOptions, Engine, Error, Exec, ExecSpec, Labels,
    LogOptions, ProviderAction, Redactor, ServiceContainer, Signal, StartPlan, StopOptions,
    TerminalSize,
};

fn sendable(_: impl Send) {}

fn stack_futures(engine: &Engine, plan: &StartPlan, labels: &Labels) {
    sendable(Engine::connect(engine.endpoint()));
    sendable(engine.describe());
    sendable(engine.has_outdated_image(labels));
    sendable(engine.version());
    sendable(engine.data_root());
    sendable(engine.containers(labels));
    sendable(engine.container_details(labels));
    sendable(engine.service_containers(labels));
    sendable(engine.has_path("", ""));
    sendable(engine.inventory(labels));
    sendable(engine.networks(labels));
    sendable(engine.volumes(labels));
    sendable(engine.image_id(""));
    sendable(engine.image_details(""));
    sendable(engine.image_tags(labels));
    sendable(engine.tag_image("", ""));
    sendable(engine.copy_from_image("", Path::new(""), Path::new(""), labels));
    sendable(engine.replace_image_files("", &[], labels, labels));
    sendable(engine.remove_image_unless_used(""));
    sendable(engine.remove_unused_tags(labels, "", &[]));
    sendable(engine.logs("", LogOptions::default()));
    sendable(engine.memory_bytes(labels));
    sendable(engine.written_bytes(labels));
    sendable(engine.activity(labels));
    sendable(engine.start(plan, |_| {}));
    sendable(engine.wait_until_ready(labels, Duration::MAX));
    sendable(engine.stop(labels));
    sendable(engine.stop_with(labels, &StopOptions::default()));
    sendable(engine.remove(labels));
    sendable(engine.remove_tags(labels, ""));
    sendable(engine.remove_image(""));
    sendable(engine.remove_untagged_images(labels));
    sendable(engine.remove_build_step("", SystemTime::now()));
    sendable(engine.remove_build_container("", SystemTime::now()));
}

fn remote_futures(engine: &Engine, tunnel: &Tunnel, image: &RelayImage, labels: &Labels) {
    sendable(engine.unshared_paths(&[], &[], labels));
    sendable(tunnel.start_relay(engine, image));
    sendable(tunnel.run(engine, |_| {}));
}

fn service_futures(engine: &Engine, service: &ServiceContainer, watch: &mut AccessWatch) {
    sendable(engine.service_home(service));
    sendable(watch.take());
    sendable(engine.traffic(""));
    sendable(engine.flush_mysql(""));
}

fn exec_futures(engine: &Engine, spec: &ExecSpec, mut exec: Exec, size: TerminalSize) {
    sendable(engine.exec("", spec));
    sendable(engine.kill_marked("", 0));
    sendable(exec.input.close());
    sendable(exec.control.resize(size));
    sendable(exec.control.signal(Signal::Kill));
    sendable(exec.control.kill());
    sendable(exec.control.wait());
    sendable(Redactor::default().redact_stream(&mut exec.output));
    sendable(exec.pump(tokio::io::empty(), |_| ready(Ok::<_, Error>(()))));
}

fn compose_futures(compose: &Compose, project: &ComposeProject, labels: &Labels) {
    sendable(compose.check());
    sendable(compose.create(project, &CreateOptions::default(), |_| {}));
    sendable(compose.build(project, [""], |_| {}));
    sendable(compose.build_image(Path::new(""), "", labels, |_| {}));
    sendable(compose.build_image_with(&runtime::ImageBuild::new("", ""), "", labels, |_| {}));
    sendable(compose.run_providers(project, &BTreeMap::new(), ProviderAction::Stop));
}

fn agent_futures(engine: &Engine, workspace: &Workspace, shared: &DefaultContainer, run: Run) {
    sendable(engine.run_persistent(workspace, RunRequest::new([""])));
    sendable(engine.run_default(shared, RunRequest::new([""])));
    sendable(engine.rejoin_agent_network(&Labels::new(), &Labels::new()));
    sendable(run.control().resize(TerminalSize { columns: 80, rows: 24 }));
    sendable(run);
}

fn relay_futures(engine: &Engine, image: &RelayImage, ports: &Publication, stack: &StackNetwork) {
    sendable(engine.ensure_relay_image(image));
    sendable(engine.publish_through_relay(image, ports));
    sendable(engine.start_relays(&Labels::new(), &[]));
    sendable(engine.update_agent_localhost(&Labels::new(), stack));
}

fn data_futures(engine: &Engine, storage: &Storage, location: &Location, labels: &Labels) {
    sendable(engine.changed_paths(""));
    sendable(engine.pause(&[]));
    sendable(engine.resume(&[]));
    sendable(engine.stop_now(&[]));
    sendable(engine.save_redis_data(""));
    sendable(engine.keep_volumes("", &[], labels));
    sendable(storage.create_volume("", labels));
    sendable(storage.remove_volume(""));
    sendable(storage.create_folders(location, [""]));
    sendable(storage.measure(&[]));
    sendable(storage.birth_times(&[]));
    sendable(storage.search(&[], &[]));
    sendable(storage.free_space());
    sendable(storage.empty(&[]));
    sendable(storage.empty_parts(&[]));
    sendable(storage.check(&CopyPlan::new()));
    sendable(storage.copy(&CopyPlan::new(), |_| {}, pending()));
    sendable(storage.remove_helpers());
}

fn postgres_futures(engine: &Engine, storage: &Storage, server: &Postgres, copy: &Location) {
    sendable(engine.checkpoint_postgres(""));
    sendable(storage.recover_postgres(server, copy, Path::new("")));
}

/// The names of the `pub async fn`s in the files under `path`.
fn public_async_functions(path: &Path) -> Vec<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| public_async_functions(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    let signatures = source.split("pub async fn ").skip(1);
    signatures.map(|signature| signature.split(['(', '<']).next().unwrap().to_owned()).collect()
}

#[test]
fn every_public_async_function_is_checked_here() {
    let mut names = public_async_functions(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(names.contains(&"connect".to_owned()));
    let this_file = include_str!("threads.rs");
    names.retain(|name| ![".", "::"].iter().any(|s| this_file.contains(&format!("{s}{name}("))));
    assert_eq!(names, [""; 0], "add these to this file");
}
