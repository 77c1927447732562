//! `berth smoke` in each place where it can run a program.

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod real_programs;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::{Ran, World, read, write};

fn edit(file: impl AsRef<Path>, from: &str, to: &str) {
    let text = read(&file);
    assert!(text.contains(from), "no {from:?} in:\n{text}");
    write(file, &text.replace(from, to));
}

/// Runs `berth WORDS` until a case has made the file `waiting`, and signals it.
fn signalled(world: &World, dir: &Path, words: &str, signal: Signal) -> Ran {
    let mut berth = world.berth(dir, words).spawn();
    let deadline = Instant::now() + Duration::from_secs(180);
    while fs::remove_file(dir.join("waiting")).is_err() {
        assert!(berth.try_wait().unwrap().is_none(), "{:?}", Ran::from(berth));
        assert!(Instant::now() < deadline, "the case never began");
        thread::sleep(Duration::from_millis(50));
    }
    kill_process(Pid::from_child(&berth), signal).unwrap();
    berth.into()
}

/// The commands that did not pass, each with its reason.
fn troubles(report: &Value) -> Vec<String> {
    let results = report["results"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |result: &Value| text(&result["command"]) + " " + &text(&result["reason"]);
    results.filter(|result| result["status"] != "PASS").map(describe).collect()
}

#[test]
#[ignore = "slow: runs the example's whole matrix"]
fn the_shop_is_the_same_after_a_run_and_after_a_killed_one() {
    let world = World::shop();
    let dir = &world.sandbox("smoke").dir;
    let sql = |query| world.berth(dir, "exec db -- psql -U shop -Atc").arg(query).ok().stdout;
    let dump = || {
        let dump = world.berth(dir, "exec db -- pg_dump -U shop").ok().stdout;
        // `\restrict` has a random key. A sequence that was in use just before the checkpoint
        // skips ahead when Postgres recovers, as after a power cut; the others must not move.
        let varies =
            |line: &str| line.starts_with('\\') || line.contains("setval('public.customers");
        dump.lines().filter(|line| !varies(line)).collect::<Vec<_>>().join("\n")
    };
    sql("insert into customers (name, email) values ('before', 'before@example.test')");
    let before = dump();
    assert!(before.contains("before@example.test"));

    let report = world.berth(dir, "smoke run --strict --jobs 4 --json").ok().json();
    assert_eq!(report["counts"]["pass"], 25);
    assert_eq!(report["manual"].as_array().unwrap().len(), 2);
    assert_eq!(report["leaks"][0]["resource"], "invoice");
    assert_eq!(dump(), before);

    let wait =
        r#"then = { exec = ["sh", "-c", "touch waiting; sleep 600"] }, args = ["{invoice}"]"#;
    edit(dir.join("smoke.toml"), r#"args = ["{invoice}"]"#, wait);
    signalled(&world, dir, "smoke run invoices.show customers.update", Signal::KILL);
    assert_eq!(sql("select count(*) from invoices"), "1\n");
    sql("insert into customers (name, email) values ('since', 'since@example.test')");

    let cleanup = world.berth(dir, "smoke run --cleanup").ok().prints("cleaned up 4 resources");
    assert_eq!(dump(), before);
    let restore = cleanup.stderr.lines().find_map(|line| line.split_once("berth snapshot restore"));
    world.berth(dir, &format!("snapshot restore {}", restore.unwrap().1)).ok();
    assert_eq!(sql("select count(*) from customers where name = 'since'"), "1\n");
}

#[test]
#[ignore = "slow: runs a matrix four times, with resets"]
fn a_program_runs_in_a_service_and_in_the_agent_container() {
    let world = World::copy_of("tests/e2e/smoke/notes");
    let dir = &world.sandbox("places").dir;
    let prove = |shell: &str| {
        world.berth(dir, "smoke check").ok().prints("8 commands: 4 SAFE, 3 WRITE_SANDBOX");
        let ran = world.berth(dir, "smoke run --verbose --json --jobs 4").exits(1);
        assert_eq!(troubles(&ran.json()), ["wait timed out after 3s"]);
        assert_eq!(ran.json()["counts"]["pass"], 7);
        let ran = ran.says("the token is [redacted]");
        assert!(!(ran.stdout + &ran.stderr).contains("hunter"));
        assert_eq!(world.berth(dir, "exec app -- ls /data").ok().stdout, "");
        // With no reset, which would end a stray process by itself.
        world.berth(dir, "smoke run wait --no-reset").exits(1);
        let left =
            world.berth(dir, shell).arg("ps; find /tmp -name *.png -o -name log").ok().stdout;
        assert!(["6006", "sample.png", "tmp/log"].iter().all(|it| !left.contains(it)), "{left}");
    };
    prove("exec app -- sh -c");
    let in_agent = "\"agent\"\nenv = { NOTES_URL = \"http://app:8000\" }";
    edit(dir.join("smoke.toml"), r#"{ service = "app" }"#, in_agent);
    if !world.refuses_closed_networks(dir) {
        prove("run -- sh -c");
    }
}

#[test]
fn only_this_sandboxs_addresses_prove_a_target() {
    let world = World::copy_of("tests/e2e/smoke/notes");
    let [own, other] = ["own", "other"].map(|name| world.sandbox(name));
    let [dev, other_dev] = [&own, &other]
        .map(|sandbox| world.berth(&sandbox.dir, "exec --host -- printenv DEV_PORT").ok().stdout);
    let [port, other_port] = [&own, &other].map(|sandbox| sandbox.port("app", 8000));
    // Nothing is dialled: the only write is `echo wrote`, and the read only looks at the variable.
    let run = |place: &str, address: &str| {
        let program = format!("[program]\ncommand = ['env']\nruns_in = {place}\n");
        let write_case = "[target]\nvariable = 'URL'\n[write_sandbox]\necho = ['wrote']\n";
        let read_case = format!("[safe]\nsh = ['-c', 'test $URL = {address}']\n");
        write(own.dir.join("smoke.toml"), &(program + write_case + &read_case));
        world.berth(&own.dir, "smoke run --no-reset --no-redirect --verbose").env("URL", address)
    };
    let service = "{ service = 'app' }";
    for (place, address, is_own) in [
        ("'host'", format!("http://localhost:{port}"), true),
        ("'host'", format!("127.0.0.1:{port}"), true),
        ("'host'", format!("127.0.0.2:{port}"), false),
        ("'host'", format!("localhost:{other_port}"), false),
        ("'host'", "localhost:18123".to_owned(), false),
        ("'host'", format!("localhost:{}", dev.trim()), true),
        ("'host'", format!("[::1]:{}", dev.trim()), true),
        ("'host'", format!("localhost:{}", other_dev.trim()), false),
        ("'host'", "localhost:18124".to_owned(), false),
        ("'host'", "http://app:8000".to_owned(), false),
        ("'remote'", format!("localhost:{port}"), false),
        (service, "http://app:8000".to_owned(), true),
        (service, "localhost:8000".to_owned(), true),
        (service, format!("{}-app-1:8000", other.project), false),
        ("'agent'", "http://app:8000".to_owned(), true),
        ("'agent'", format!("localhost:{port}"), false),
    ] {
        if place == "'agent'" && world.refuses_closed_networks(&own.dir) {
            continue;
        }
        let ran = run(place, &address).exits(if is_own { 0 } else { 1 });
        assert_eq!(ran.stderr.contains("$ env echo wrote"), is_own, "{place} {address}: {ran:?}");
        assert_eq!(ran.stderr.contains("smoke.toml:4: refusing to run"), !is_own, "{ran:?}");
    }
    // As the MCP server runs it: a variable that no read follows proves nothing.
    let program =
        format!("[program]\ncommand = ['env']\nruns_in = {service}\nenv.URL = 'app:8000'");
    write(
        own.dir.join("smoke.toml"),
        &(program + "\n[target]\nvariable = 'URL'\n[safe]\ntrue = []"),
    );
    world.berth(&own.dir, "smoke run --confined").exits(1).says("aimed at a dead port");

    world.berth(&own.dir, "stop").ok();
    run("'host'", &port.to_string()).exits(1).says("`own` is not running").says("up --sandbox own");
}

#[test]
fn a_sandbox_with_no_data_recovers_from_a_killed_run() {
    let compose =
        "services: { app: { image: berth-example/base, command: sleep 9999, init: true } }";
    let matrix = "program.command = ['env']\ntarget.guard.exec = ['true']\n\
                  write_sandbox.sh = ['-c', 'touch waiting; sleep 600']";
    let world = World::new(&[("compose.yaml", compose), ("smoke.toml", matrix)]);
    let dir = &world.sandbox("stateless").dir;
    signalled(&world, dir, "smoke run", Signal::KILL);
    world.berth(dir, "smoke run --cleanup").ok().says("resetting the sandbox");
}

#[test]
fn a_remote_matrix_needs_neither_docker_nor_a_repository() {
    let world = World::offline(&[]);
    let dir = &world.root.join("vendor");
    write(dir.join("notes.sh"), include_str!("smoke/notes/notes.sh"));
    let berth = |words: &str| world.berth(dir, &format!("smoke {words}"));
    berth("check").exits(2).says("berth smoke init");
    let leaves = berth("discover -- sh notes.sh").ok().stdout;
    assert_eq!(leaves, "add\nattach\nlist\nrm\nshow\ntoken\nwait\nwipe\n");
    berth("init -- sh notes.sh").ok().says("wrote smoke.toml with 8 commands");
    berth("init -- sh notes.sh").ok().says("smoke.toml lacks no command");
    berth("init -- sh other.sh").exits(2).says("already exists");
    assert_eq!(berth("discover").ok().stdout, leaves);
    assert_eq!(berth("check --json").exits(1).json()["findings"][1]["kind"], "unconfirmed");
    berth("run").exits(1).prints("nothing passed").prints("7 NOT_COVERED");

    let matrix = r#"
        [program]
        command = ["env"]
        runs_in = "remote"
        [target]
        guard = { exec = ["test", "-e", "is-a-sandbox"] }
        [resources.folder]
        create = ["mkdir", "made/{name}"]
        remove = ["rmdir", "made/{id}"]
        [safe]
        false = []
        sh = { args = ["-c", "touch waiting; sleep 600"], needs = ["folder"] }
    "#;
    write(dir.join("my matrix.toml"), matrix);
    fs::create_dir(dir.join("made")).unwrap();
    let made = || fs::read_dir(dir.join("made")).unwrap().count();
    let run = |words: &str| format!("smoke run -f 'my matrix.toml' {words}");
    world.berth(dir, &run("mkdir")).exits(1).says("refusing to run");
    write(dir.join("is-a-sandbox"), "");

    let reports = "--report out/r.json --report out/r.md --report out/r.xml";
    let ran = world.berth(dir, &run(&format!("mkdir false {reports}"))).exits(1);
    ran.prints("repeat: berth smoke run --file 'my matrix.toml' false").prints("1 PASS, 1 FAIL");
    let report: Value = serde_json::from_str(&read(dir.join("out/r.json"))).unwrap();
    assert_eq!(troubles(&report), ["false exited 1"]);
    assert!(read(dir.join("out/r.md")).starts_with("# Smoke matrix: failed"));
    assert!(read(dir.join("out/r.xml")).contains("<failure"));

    assert_eq!(signalled(&world, dir, &run("sh"), Signal::INT).code, Some(130));
    assert_eq!(made(), 0);
    signalled(&world, dir, &run("sh"), Signal::KILL);
    let forgotten = world.berth(dir, &run("--forget --json")).ok().json();
    assert_eq!(forgotten[0]["resource"], json!("folder"));
    world.berth(dir, &run("--cleanup")).ok().prints("nothing is left");
    assert_eq!(made(), 1);
}

#[test]
fn berths_own_commands_are_classified_and_pass() {
    let world = World::copy_of("smoke");
    let own = Path::new(env!("CARGO_BIN_EXE_berth")).parent().unwrap().display();
    let path = format!("{own}:{}", std::env::var("PATH").unwrap());
    let smoke =
        |words: &str| world.berth(&world.main, &format!("smoke {words}")).env("PATH", &path);
    smoke("check").ok();
    smoke("run --strict --jobs 2").ok();
    assert_eq!(world.objects(), [""; 0]);
}
