//! Every tool, through real clients.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::client::Client;
use crate::world::{World, write};

const SECRET: &str = "hunter2-hunter2";
const COMPOSE: &str = r#"services:
  app:
    image: berth-example/base
    command: sh -c 'yes filler | head -n 3000; printf "%065530d$$KEY\n"; exec sleep 600'
    init: true
    stop_grace_period: 0s
    environment: [KEY]
    ports: ["18124:8000"]
    volumes: ["data:/data"]
"#;
const MATRIX: &str = r#"[program]
command = ["busybox"]
runs_in = { service = "app" }
timeout = 600

[safe]
echo = { args = ["hello"], contains = "hello" }
sh = { args = ["-c", "echo $KEY"], contains = "something else" }
sleep = ["4321"]
"#;

fn world() -> World {
    World::new(&[
        ("compose.yaml", &format!("{COMPOSE}volumes: {{data: }}\n")),
        ("infra.toml", &format!("[sandbox.secrets]\nKEY = '{SECRET}'\n")),
        ("smoke.toml", MATRIX),
    ])
}

fn sh(line: &str) -> Value {
    json!({"sandbox": "a", "service": "app", "command": ["sh", "-c", line]})
}

fn with(mut arguments: Value, key: &str, value: impl Into<Value>) -> Value {
    arguments[key] = value.into();
    arguments
}

/// Waits until `sleep 4321` runs in the service, or until it does not.
#[track_caller]
fn await_sleeper(client: &Client, is_there: bool) {
    let negation = if is_there { "" } else { "!" };
    let line = format!("until {negation} ps | grep -q '[s]leep 432[1]'; do sleep 0.1; done");
    assert_eq!(client.ok("exec", sh(&line))["exit_code"], 0);
}

#[test]
fn a_sandbox_lives_and_ends_through_the_tools() {
    let world = world();
    let hook = world.main.join(".git/hooks/post-checkout");
    write(&hook, "#!/bin/sh\ntouch \"$0.ran\"\n");
    fs::set_permissions(&hook, Permissions::from_mode(0o755)).unwrap();
    let (client, a) = (Client::connect(world.berth(&world.main, "mcp")), json!({"sandbox": "a"}));

    let made = client.ok("create", json!({"branch": "a"}));
    let dir = Path::new(made["worktree"].as_str().unwrap());
    assert_eq!((&made["state"], &made["ports"][0]["target"]), (&json!("running"), &json!(8000)));
    assert_eq!(client.ok("status", a.clone())["ports"], made["ports"]);
    assert!(!client.progress().is_empty() && !hook.with_extension("ran").exists());

    client.ok("exec", with(sh("cat > /data/note"), "stdin", "first"));
    assert_eq!(client.ok("snapshot", with(a.clone(), "name", "early"))["sandbox"], "a");
    assert_eq!(client.ok("logs", json!({"sandbox": dir}))["sandbox"], "a");
    assert_eq!(client.ok("exec", sh("true"))["sandbox"], "a");
    client.refuses("snapshot", with(a.clone(), "name", "early"), "no tool has `--force`");
    client.ok("exec", sh("echo second > /data/note"));
    client.ok("restore", with(a.clone(), "name", "early"));
    assert_eq!(client.ok("exec", sh("cat /data/note"))["stdout"], "first");
    let listed = client.ok("list", json!({}));
    assert_eq!(
        (&listed["sandboxes"][0]["name"], &listed["snapshots"]),
        (&json!("a"), &json!(["early"]))
    );

    let verdict = client.ok("smoke", with(a.clone(), "commands", json!(["echo", "sh"])));
    assert_eq!((&verdict["succeeded"], &verdict["counts"]["pass"]), (&json!(false), &json!(1)));
    assert_eq!(verdict["sandbox"], "a");
    assert_eq!(verdict["results"][0]["call"]["stdout"], "[redacted]\n");

    // More of the stack passes, and more of the host does not: nor on a branch made for it.
    let edit = |more: &str| {
        write(dir.join("compose.yaml"), &format!("{COMPOSE}{more}volumes: {{data: }}\n"))
    };
    edit("    hostname: edited\n");
    client.ok("up", a.clone());
    assert_eq!(client.ok("exec", sh("hostname"))["stdout"], "edited\n");
    edit("    privileged: true\n");
    client.refuses("up", a.clone(), "compose.yaml:10:17: app has `privileged`");
    client.refuses("restore", with(a.clone(), "name", "early"), "the user's decision");
    client.refuses("done", a.clone(), "uncommitted: compose.yaml");
    world.commit(dir);
    assert_eq!(client.ok("done", a)["worktree_removed"], true);
    client.refuses("create", json!({"branch": "a"}), "not trusted");
    client.refuses("create", json!({"branch": "b", "base": "a"}), "not trusted");

    assert!(client.close().success());
    world.berth(&world.main, "snapshot rm early").ok();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn a_matrix_gets_no_file_or_variable_of_the_hosts() {
    const PRIVATE: &str = "of-the-host";
    let world = world();
    let dir = world.sandbox("a").dir;
    write(world.root.join("private"), &format!("A={PRIVATE}\n"));
    std::os::unix::fs::symlink("../private", dir.join("link")).unwrap();
    write(dir.join("smoke.env"), "A=<${CLOUD_KEY:-}>\n");
    let client = Client::connect(world.berth(&dir, "mcp").env("CLOUD_KEY", PRIVATE));
    let write_matrix = |settings: &str, case: &str| {
        let head = "[program]\ncommand = ['busybox']\nruns_in = { service = 'app' }";
        let files = "[files]\nmade = 'generated'";
        write(dir.join("smoke.toml"), &format!("{head}\n{settings}\n{files}\n[safe]\n{case}\n"));
    };

    for (settings, reason) in
        [("env_file = 'link'", "outside the worktree"), ("secrets = ['CLOUD_KEY']", "CLOUD_KEY")]
    {
        write_matrix(settings, "true = []");
        client.refuses("smoke", json!({}), reason);
    }
    write_matrix(
        "env_file = 'smoke.env'",
        "cat = { args = ['{file:smoke.env}', '{file:made}'], contains = 'generated' }
        env = { contains = 'A=<>' }
        head = { args = ['{file:link}'], contains = 'never' }
        tail = { args = ['{file:../private}'], contains = 'never' }
        echo = { args = ['{env.CLOUD_KEY}'], contains = 'never' }",
    );
    let verdict = client.ok("smoke", json!({}));
    assert_eq!(verdict["counts"]["pass"], 2, "{verdict:#}");
    assert_eq!(verdict.to_string().matches("outside the worktree").count(), 2, "{verdict:#}");
    assert!(!verdict.to_string().contains(PRIVATE));
}

#[test]
fn output_is_masked_and_bounded_and_work_can_be_stopped() {
    let world = world();
    let dir = world.sandbox("a").dir;
    let client = Client::connect(world.berth(&dir, "mcp"));

    let ran = client
        .ok("exec", sh("printf ${KEY%-*}; sleep 0.2; echo -${KEY#*-}; echo $KEY >&2; exit 3"));
    assert_eq!(ran["exit_code"], 3);
    assert_eq!([&ran["stdout"], &ran["stderr"]], ["[secret]\n"; 2]);
    let flood = client.ok("exec", with(sh("yes $KEY"), "timeout_seconds", 1));
    let logs = client.ok("logs", json!({"tail": 4000}))["logs"][0].take();
    for (result, text) in [(&flood, "stdout"), (&logs, "text")] {
        let text = result[text].as_str().unwrap();
        assert!(
            text.len() < 33_000 && text.contains("bytes left out]") && result["truncated"] == true
        );
        assert!(text.contains("[secret]") && !text.contains(['h', 'n']));
    }
    // The secret lies across the point at which `berth logs` divides a long line.
    let printed = world.berth(&dir, "logs --tail 10").ok().prints("[secret]").stdout;
    assert!(!printed.contains("er2"));
    assert_eq!((&flood["timed_out"], &flood["exit_code"]), (&json!(true), &Value::Null));

    // Each of these overlaps with the call that looks for it.
    for (tool, arguments) in [("exec", sh("sleep 4321")), ("smoke", json!({"commands": ["sleep"]}))]
    {
        let call = client.begin(tool, arguments);
        await_sleeper(&client, true);
        client.cancel(call);
        await_sleeper(&client, false);
    }
    let _abandoned = client.begin("exec", sh("sleep 4321"));
    await_sleeper(&client, true);
    assert!(client.close().success());
    assert!(!world.berth(&dir, "exec app -- ps").ok().stdout.contains("4321"));
}

/// A project whose service is ready once its worktree has the git-ignored file `go`.
fn world_with_slow_start() -> World {
    let compose = "services:
  app:
    image: berth-example/base
    command: sleep 600
    stop_grace_period: 0s
    healthcheck: {test: test -f /srv/go, interval: 200ms, retries: 3000}
    volumes: ['.:/srv:ro']
";
    World::new(&[("compose.yaml", compose), (".gitignore", "go\n")])
}

/// Asks for the status of `sandbox` until it has `text` in it.
#[track_caller]
fn await_status(client: &Client, sandbox: &str, text: &str) {
    let has_text = |_| {
        std::thread::sleep(Duration::from_millis(200));
        let status = client.call("status", json!({"sandbox": sandbox})).structured_content;
        status.is_some_and(|status| status.to_string().contains(text))
    };
    assert!((0..600).any(has_text), "no {text:?} in the status of {sandbox}");
}

#[test]
fn a_start_outlasts_its_call_and_the_next_call_joins_it() {
    let world = world_with_slow_start();
    let client = Client::connect(world.berth(&world.main, "mcp"));
    let give_up_on = |branch: &str| {
        let call = client.begin("create", json!({"branch": branch}));
        await_status(&client, branch, r#""name":"app""#);
        client.cancel(call);
        await_status(&client, branch, "`create` is still at work");
    };

    give_up_on("a");
    write(world.root.join("app-a/go"), "");
    let joined = client.ok("create", json!({"branch": "a"}));
    assert_eq!((&joined["state"], &joined["new_branch"]), (&json!("running"), &json!(true)));
    assert!(joined["notices"].to_string().contains("made the branch a from HEAD"), "{joined:#}");
    assert!(joined["warnings"].to_string().contains("earlier call"), "{joined:#}");
    let again = client.ok("create", json!({"branch": "a"}));
    assert_eq!((&again["new_branch"], &again["warnings"]), (&json!(false), &json!([])));

    // Neither a removal nor the server's end waits for a start that nobody is waiting for.
    give_up_on("b");
    client.ok("done", json!({"sandbox": "b"}));
    give_up_on("c");
    assert!(client.close().success());
}

#[test]
fn create_can_fetch_a_branch_that_was_just_pushed() {
    let world = world_with_slow_start();
    let origin = world.root.join("origin");
    world.git(&world.root, "clone -q app origin").ok();
    world.git(&world.main, "remote add origin").arg(&origin).ok();
    world.git(&origin, "switch -q -c review").ok();
    write(origin.join("go"), "");
    world.git(&origin, "add -f go").ok();
    world.commit(&origin);

    let client = Client::connect(world.berth(&world.main, "mcp"));
    let made = client.ok("create", json!({"branch": "review", "fetch": true}));
    assert_eq!(made["new_branch"], false);
    assert!(made["notices"].to_string().contains("tracking origin/review"), "{made:#}");
}

#[test]
#[ignore = "slow: waits for the default time-out"]
fn exec_answers_before_a_client_gives_up() {
    let world = world();
    let client = Client::connect(world.berth(&world.sandbox("a").dir, "mcp"));
    let ran = client.ok("exec", sh("echo early; sleep 58; echo late"));
    assert_eq!((&ran["timed_out"], &ran["stdout"]), (&json!(true), &json!("early\n")));
}

#[test]
#[ignore = "slow: installs the Python SDK"]
fn the_python_sdk_agrees() {
    let world = world();
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp-python");
    let python = environment.join("bin/python");
    let set_up = |command: &mut std::process::Command| assert!(command.status().unwrap().success());
    set_up(std::process::Command::new("python3").args(["-m", "venv"]).arg(&environment));
    set_up(std::process::Command::new(&python).args(["-m", "pip", "install", "-q", "mcp==2.3.0"]));

    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/integrations/client.py");
    let run = world.command(&world.main, python, "").arg(script).arg(env!("CARGO_BIN_EXE_berth"));
    run.ok().prints("called 11 of 11 tools");
}
