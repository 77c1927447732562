//! Containers made, reused and replaced while others use them.

use std::process::Command;

use futures_util::future::join_all;
use runtime::agent::{DefaultContainer, Limits, NetworkMode, Outcome, Settings, StackNetwork};
use runtime::{Error, Labels};
use tokio::io::AsyncWriteExt;

use super::{Kind, Owner, Transcript, first_output, sh};
use crate::stack::{BASE, docker};
use crate::test_engine::TestEngine;

#[tokio::test]
async fn twenty_first_runs_make_one_container_and_mix_no_output() {
    if !TestEngine::current().has_closed_networks() {
        return Owner::new().await.refuses_closed_network().await;
    }
    let owner = Owner::new().await;
    let network = NetworkMode::Stack(StackNetwork::new(Labels::compose_project(&owner.name)));
    let kind = Kind::Default(DefaultContainer::new(&owner.name, owner.settings().network(network)));
    let runs = join_all((0..20).map(async |n| {
        let script = format!("yes {n} | head -n 20000; id -u >&2");
        let run = owner.run(&kind, sh(&script).session(format!("s{}", n % 10))).await;
        assert!(
            run.ending.success() && run.stdout == format!("{n}\n").repeat(20000),
            "{:?}",
            run.ending
        );
        run
    }))
    .await;
    assert_eq!(runs.iter().filter(|run| run.created()).count(), 1);
    let users: std::collections::BTreeSet<_> = runs.iter().map(|run| &run.stderr).collect();
    assert_eq!(users.len(), 10);

    let made = owner.engine.inventory(&owner.labels).await.unwrap();
    assert_eq!((made.containers.len(), made.networks.len(), made.volumes.len()), (1, 1, 1));
}

#[tokio::test]
async fn rival_settings_each_get_their_own_container() {
    let owner = Owner::new().await;
    join_all((0..8_u64).map(async |n| {
        let size = 1 + n % 2;
        let settings = owner.settings().limits(Limits::default().tmp(size << 20));
        let shown = owner
            .output(&Kind::Persistent(owner.workspace(settings)), "grep ' /tmp ' /proc/mounts")
            .await;
        assert!(shown.contains(&format!("size={}k", size << 10)), "{shown}");
    }))
    .await;
}

#[tokio::test]
async fn a_container_is_replaced_without_ending_the_runs_in_it() {
    let owner = Owner::new().await;
    let with_memory = |mib: u64| {
        Kind::Persistent(
            owner.workspace(owner.settings().limits(Limits::default().memory(mib << 20))),
        )
    };
    let small = with_memory(64);
    let large = with_memory(128);
    let mut bystanders = Vec::new();
    let mut stand_by = async |kind| {
        let (keyboard, stdin) = tokio::io::duplex(16);
        let mut run = owner.start(kind, sh("echo up; read x; cat ~/note").stdin(stdin)).await;
        let created = first_output(&mut run).await.created;
        bystanders.push((keyboard, run));
        created
    };

    assert!(stand_by(&small).await);
    owner.output(&small, "echo kept >~/note").await;
    // Without a limit, it would use up the machine.
    let has_limit = TestEngine::current().has_limits();
    if has_limit {
        let hog = owner.run(&small, sh("tail /dev/zero")).await;
        assert_eq!(hog.ending.outcome, Outcome::OutOfMemory);
    }
    assert_eq!(stand_by(&small).await, has_limit);
    assert!(owner.run(&large, sh("true")).await.created());
    assert_eq!(owner.container_names().await.len(), 2 + usize::from(has_limit));

    for (mut keyboard, run) in bystanders {
        keyboard.write_all(b"\n").await.unwrap();
        assert_eq!(Transcript::read(run).await.stdout, "kept\n");
    }
    let [name] = &owner.container_names().await[..] else { panic!("an old container is left") };

    assert_eq!(docker(&["pause", name]).is_ok(), TestEngine::current().can_pause());
    assert_eq!(owner.output(&large, "cat ~/note").await, "kept\n");
    let mut stopped = owner.start(&large, sh("echo up; sleep 600")).await;
    first_output(&mut stopped).await;
    owner.engine.stop(&owner.labels).await.unwrap();
    assert_eq!(Transcript::read(stopped).await.ending.outcome, Outcome::Lost);
    let again = owner.run(&large, sh("cat ~/note")).await;
    assert_eq!((again.created(), &*again.stdout), (false, "kept\n"));

    // The name alone gives no claim on the home.
    let stranger =
        owner.workspace(Settings::new(BASE, Labels::new().with("runtime-test", "stranger")));
    let refused = owner.engine.run_persistent(&stranger, sh("true")).await;
    assert!(matches!(refused, Err(Error::AgentUnavailable { .. })), "{refused:?}");
}

#[test]
#[ignore = "slow: it builds the example with other features"]
fn the_example_program_talks_to_its_agent() {
    let cargo = ["run", "--quiet", "--package=runtime", "--example=run_agent", "--"];
    let output =
        Command::new(env!("CARGO")).args(cargo).args([BASE, "say \"hi\""]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let stdout = String::from_utf8(output.stdout).unwrap();
    let mut lines: Vec<_> = stdout.lines().collect();
    assert!(lines.remove(0).starts_with(r#"{"type":"started","container":"run-agent-"#));
    // The two streams keep no order between them.
    lines[..2].sort_unstable();
    insta::assert_snapshot!(lines.join("\n"), @r#"
    {"type":"message","data":{"type":"answer","session":"demo","echo":"say \"hi\""}}
    {"type":"stderr","data":"thinking in /berth/home\n"}
    {"type":"exit","code":0,"outcome":"exited"}
    "#);
}
