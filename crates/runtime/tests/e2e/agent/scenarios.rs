//! One table of scenarios, run against both kinds of container.

use std::time::Duration;

use runtime::TerminalSize;
use runtime::agent::{DefaultContainer, Limits, Outcome, Prompt, RunRequest};
use serde_json::json;

use super::{Kind, Owner, Transcript, first_output, sh};
use crate::stack::{docker, eventually};
use crate::test_engine::TestEngine;

/// Children that try to be left behind: in the group, outside it, and without the environment.
const LITTER: &str = "sleep 600 & setsid sleep 600 & env -i setsid sleep 600 & echo up";

enum Interference {
    None,
    Cancel,
    Drop,
    RemoveContainer,
}

struct Scenario {
    name: &'static str,
    request: RunRequest,
    interference: Interference,
    outcome: Outcome,
    code: Option<i32>,
    check: fn(&Transcript, &Kind),
}

fn scenario(name: &'static str, request: RunRequest, outcome: Outcome, code: i32) -> Scenario {
    Scenario {
        name,
        request,
        interference: Interference::None,
        outcome,
        code: Some(code),
        check: |_, _| {},
    }
}

fn littering(then: &str) -> RunRequest {
    sh(&format!("{LITTER}; {then}"))
}

fn table() -> Vec<Scenario> {
    use Outcome::{Cancelled, Exited, Idle, Lost, OutOfMemory, TimedOut};
    let second = Duration::from_secs(1);
    let prompt = Prompt::new("line one\n\"two\"")
        .token("hunter2")
        .system_prompt("be brief")
        .resume_session_id("earlier")
        .agent("reviewer", json!({ "prompt": "review" }));
    let payload =
        sh("cat; env | sort | grep ^BERTH_; cat /proc/*/cmdline /proc/*/environ >&2; true")
            .session("s-1")
            .agent_type("coder")
            .model("large")
            .mcp_server("files", json!({ "command": "serve" }))
            .mcp_server("search", json!({}))
            .prompt(prompt);
    let events =
        sh(r#"echo plain; echo '{"type":"exit","code":0}'; printf '\377\n'; echo oops >&2"#);
    let terminal = sh("read x; stty size; echo {}")
        .stdin(&b"\n"[..])
        .tty(TerminalSize { columns: 90, rows: 20 });
    vec![
        Scenario { check: check_payload, ..scenario("payload", payload, Exited, 0) },
        Scenario {
            check: |run, _| {
                assert_eq!((&*run.stdout, &*run.stderr), ("plain\n\u{fffd}\n", "oops\n"));
                assert_eq!(run.messages, [json!({ "type": "exit", "code": 0 })]);
            },
            ..scenario("events", events, Exited, 0)
        },
        Scenario {
            check: |run, _| assert_eq!(run.stdout, "{}\n"),
            ..scenario(
                "raw input and output",
                sh("cat").stdin(&b"{}\n"[..]).raw_output(true),
                Exited,
                0,
            )
        },
        Scenario {
            check: |run, _| assert!(run.stdout.ends_with("20 90\r\n{}\r\n"), "{run:?}"),
            ..scenario("terminal", terminal, Exited, 0)
        },
        scenario("non-zero exit", littering("exit 3"), Exited, 3),
        scenario("no such program", RunRequest::new(["no-such-program"]), Exited, 127),
        Scenario {
            check: |run, _| assert!(run.ending.message.as_ref().unwrap().contains("64 MiB")),
            ..scenario("out of memory", littering("exec tail /dev/zero"), OutOfMemory, 137)
        },
        Scenario {
            check: |run, _| assert_eq!(run.stderr, ""),
            ..scenario("kill -9 $$", littering("kill -9 $$"), Exited, 137)
        },
        scenario("kill -9 0", littering("sleep 0.2; kill -9 0"), Exited, 137),
        scenario(
            "time-out",
            littering("while echo; do sleep 0.1; done").timeout(second),
            TimedOut,
            143,
        ),
        scenario("idle", littering("sleep 600").idle_timeout(second), Idle, 143),
        Scenario {
            interference: Interference::Cancel,
            ..scenario("cancel", sh(&format!("trap '' TERM; {LITTER}; sleep 600")), Cancelled, 137)
        },
        Scenario {
            interference: Interference::Drop,
            ..scenario("drop", littering("yes"), Cancelled, 0)
        },
        Scenario {
            interference: Interference::RemoveContainer,
            code: None,
            ..scenario("container removed", littering("sleep 600"), Lost, 0)
        },
    ]
}

fn check_payload(run: &Transcript, kind: &Kind) {
    let mut expected = json!({
        "message": "line one\n\"two\"",
        "token": "hunter2",
        "system_prompt": "be brief",
        "resume_session_id": "earlier",
        "capabilities": {
            "mcp_servers": { "files": { "command": "serve" }, "search": {} },
            "agents": { "reviewer": { "prompt": "review" } },
        },
    });
    let cwd = match kind {
        Kind::Persistent(_) => {
            expected["capabilities"]["plugin_dirs"] = json!([]);
            "/berth/home"
        }
        Kind::Default(_) => "/berth/sessions/s-1",
    };
    assert_eq!(run.messages, [expected]);
    let variables: Vec<_> = run.stdout.lines().filter(|line| !line.contains("_MARK=")).collect();
    assert_eq!(
        variables.join(" "),
        format!(
            "BERTH_AGENT_TYPE=coder BERTH_CWD={cwd} BERTH_MCP_SERVERS=files,search \
             BERTH_MODEL=large BERTH_SESSION_ID=s-1"
        )
    );
    assert!(run.stderr.contains("BERTH_MODEL") && !run.stderr.contains("hunter2"));
}

async fn run_table(owner: &Owner, kind: Kind) {
    owner.output(&kind, "echo kept >~/note").await;
    for Scenario { name, request, interference, outcome, code, check } in table() {
        // Without a limit, it would use up the machine. Each run's warning of that is checked.
        if outcome == Outcome::OutOfMemory && !TestEngine::current().has_limits() {
            continue;
        }
        let mut run = owner.start(&kind, request).await;
        match interference {
            Interference::None => {}
            Interference::Cancel => {
                first_output(&mut run).await;
                run.control().cancel();
            }
            Interference::Drop => drop(first_output(&mut run).await),
            Interference::RemoveContainer => {
                docker(&["rm", "--force", &first_output(&mut run).await.container]).unwrap();
            }
        }
        if let Interference::Drop = interference {
            drop(run);
            eventually("the dropped run ends", async || owner.run_processes().await.is_empty())
                .await;
        } else {
            let run = Transcript::read(run).await;
            assert_eq!((run.ending.outcome, run.ending.code), (outcome, code), "{name}: {run:?}");
            check(&run, &kind);
            assert_eq!(owner.run_processes().await, [""; 0], "{name}");
        }
        let next = owner.run(&kind, sh("cat ~/note")).await;
        assert_eq!(next.stdout, "kept\n", "after {name}: {next:?}");
        assert_eq!(
            next.created(),
            matches!(outcome, Outcome::OutOfMemory | Outcome::Lost),
            "{name}"
        );
    }
    assert_eq!(owner.container_names().await.len(), 1);
}

fn limits() -> Limits {
    Limits::default().memory(64 << 20)
}

#[tokio::test]
async fn in_a_workspace() {
    let owner = Owner::new().await;
    run_table(&owner, Kind::Persistent(owner.workspace(owner.settings().limits(limits())))).await;
}

#[tokio::test]
async fn in_the_default_container() {
    let owner = Owner::new().await;
    let shared = DefaultContainer::new(&owner.name, owner.settings().limits(limits()));
    run_table(&owner, Kind::Default(shared)).await;
}
