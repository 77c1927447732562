//! Commands in a service's container.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use runtime::{
    Error, Exec, ExecOutput, ExecSpec, Exit, LogOptions, Redactor, Signal, TerminalSize,
};
use tokio::io::AsyncWriteExt;

use crate::stack::{Stack, docker, split};
use crate::test_engine::TestEngine;

async fn app() -> (Stack, String) {
    let yaml = "services:
  app: {<<: *idle, network_mode: none, command: [sh, -c, 'seq 3; exec sleep 600']}";
    let stack = Stack::running(yaml, &["app"]).await;
    let id = stack.container("app").await.id;
    (stack, id)
}

fn sh(script: &str) -> ExecSpec {
    ExecSpec::new(["sh", "-c", script])
}

async fn read_until(output: &mut ExecOutput, wanted: &str) {
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains(wanted) {
        let next = tokio::time::timeout(Duration::from_secs(60), output.next()).await;
        let Ok(Some(Ok(chunk))) = next else { panic!("no {wanted:?} in {seen:?}") };
        seen.extend(chunk.bytes());
    }
}

#[tokio::test]
async fn bytes_flow_both_ways_and_the_code_comes_back() {
    let (stack, id) = app().await;
    let spec = sh("cat; echo $GREETING $PWD $(id -u) >&2; exit 7");
    let spec = spec.env([("GREETING", "hello")]).workdir("/tmp").user("123");
    let Exec { mut input, output, control, .. } = stack.engine.exec(&id, &spec).await.unwrap();
    let sent: Vec<u8> = (0..8 << 20).map(|n: u32| (n % 251) as u8).collect();
    let write = async {
        input.write_all(&sent).await.unwrap();
        input.close().await;
    };
    let (stdout, stderr) = split(tokio::join!(write, output.try_collect()).1.unwrap());
    assert!(stdout == sent);
    assert_eq!(stderr, b"hello /tmp 123\n");
    assert_eq!(control.wait().await.unwrap(), Exit::Code(7));

    let typo = stack.engine.exec(&id, &ExecSpec::new(["no-such-program"])).await.unwrap();
    typo.output.count().await;
    assert!(matches!(typo.control.wait().await.unwrap(), Exit::Code(126 | 127)));

    let tail = stack.engine.logs(&id, LogOptions::default().tail(2));
    assert_eq!(split(tail.try_collect().await.unwrap()).0, b"2\n3\n");
}

#[tokio::test]
async fn the_pump_feeds_redacts_and_can_be_given_up() {
    let (stack, id) = app().await;
    let script = "head -c 10; printf hun >&2; sleep 0.2; printf ter2 >&2; exit 3";
    let exec = stack.engine.exec(&id, &sh(script)).await.unwrap();
    // Input that the command never reads would have Podman cut its output short.
    let unread = if TestEngine::current().is_podman() { 0 } else { 8 << 20 };
    let input = format!("a hunter2 {}", "x".repeat(unread));
    let mut chunks = Vec::new();
    let keep = |chunk| {
        chunks.push(chunk);
        std::future::ready(Ok::<_, Error>(()))
    };
    let exit = exec.redact(&Redactor::new(["hunter2"])).pump(input.as_bytes(), keep).await;
    assert_eq!(exit.unwrap(), Exit::Code(3));
    assert_eq!(split(chunks), (b"a [secret] ".to_vec(), b"[secret]".to_vec()));

    let flood = stack.engine.exec(&id, &ExecSpec::new(["yes"])).await.unwrap();
    let control = flood.control.clone();
    let pump = flood.pump(tokio::io::empty(), |_| async { Ok::<_, Error>(()) });
    assert!(tokio::time::timeout(Duration::from_millis(300), pump).await.is_err());
    control.kill().await.unwrap();
    assert!(!stack.sh("app", "ps").await.contains("yes"));
}

#[tokio::test]
async fn a_terminal_resizes_interrupts_and_carries_any_byte() {
    let (stack, id) = app().await;
    let spec =
        sh(r"read x; stty size; read x; stty size; sleep 0.2; printf '\1\2'; exec sleep 600");
    let spec = spec.tty(TerminalSize { columns: 100, rows: 30 });
    let mut exec = stack.engine.exec(&id, &spec).await.unwrap();
    exec.input.write_all(b"\x10\x11\n").await.unwrap();
    read_until(&mut exec.output, "30 100").await;
    exec.control.resize(TerminalSize { columns: 90, rows: 20 }).await.unwrap();
    exec.input.write_all(b"\n").await.unwrap();
    read_until(&mut exec.output, "20 90\r\n\x01\x02").await;
    exec.input.write_all(b"\x03").await.unwrap();
    exec.output.count().await;
    assert_eq!(exec.control.wait().await.unwrap(), Exit::Code(130));
}

#[tokio::test]
async fn signals_reach_a_command_and_its_children_alone() {
    let (stack, id) = app().await;
    let script = "trap 'echo caught' TERM; (trap '' TERM; setsid sleep 701 & env -i sleep 701 & echo up; wait) &
        while :; do wait; done";
    let mut exec = stack.engine.exec(&id, &sh(script)).await.unwrap();
    let _bystander = stack.engine.exec(&id, &ExecSpec::new(["sleep", "702"])).await.unwrap();
    read_until(&mut exec.output, "up").await;
    exec.control.signal(Signal::Terminate).await.unwrap();
    read_until(&mut exec.output, "caught").await;
    exec.control.kill().await.unwrap();
    exec.output.count().await;
    assert_eq!(exec.control.wait().await.unwrap(), Exit::Code(137));

    let newborn = stack.engine.exec(&id, &ExecSpec::new(["sleep", "701"])).await.unwrap();
    newborn.control.kill().await.unwrap();
    let processes = stack.sh("app", "ps").await;
    assert!(!processes.contains("sleep 701") && processes.contains("sleep 702"), "{processes}");
}

#[tokio::test]
async fn a_flood_can_be_killed_whether_its_output_is_dropped_or_left_unread() {
    let (stack, id) = app().await;
    for is_kept in [false, true] {
        let Exec { input: _input, mut output, control, .. } =
            stack.engine.exec(&id, &ExecSpec::new(["yes"])).await.unwrap();
        read_until(&mut output, "y").await;
        let mut unread = is_kept.then_some(output);
        // Time for every buffer on the way to fill.
        tokio::time::sleep(Duration::from_millis(500)).await;
        control.kill().await.unwrap();
        // Podman tells the exit code only once the output has been read.
        if let Some(output) = unread.take_if(|_| TestEngine::current().is_podman()) {
            output.count().await;
        }
        assert_eq!(control.wait().await.unwrap(), Exit::Code(137));
    }
}

#[tokio::test]
async fn a_removed_container_is_no_success() {
    let (stack, id) = app().await;
    let mut exec = stack.engine.exec(&id, &sh("echo up; sleep 600")).await.unwrap();
    read_until(&mut exec.output, "up").await;
    docker(&["rm", "--force", &id]).unwrap();
    exec.output.count().await;
    assert_eq!(exec.control.wait().await.unwrap(), Exit::Lost);
    exec.control.kill().await.unwrap();
}

/// The sizes straddle what the buffers on the way can hold, so that some command ends with its
/// last bytes still in a pipe.
#[tokio::test]
async fn a_slow_reader_gets_the_end_of_the_output() {
    let (stack, id) = app().await;
    join_all((1_200_000..2_000_000).step_by(50_000).map(async |size: usize| {
        let spec = ExecSpec::new(["head", "-c", &size.to_string(), "/dev/zero"]);
        let exec = stack.engine.exec(&id, &spec).await.unwrap();
        tokio::time::sleep(Duration::from_secs(6)).await;
        assert_eq!(split(exec.output.try_collect().await.unwrap()).0.len(), size);
    }))
    .await;
}
