//! Floods and slow readers.

use std::time::Duration;

use runtime::agent::Outcome;

use super::{Kind, Owner, Transcript, first_output, sh};
use crate::stack::eventually;

/// Peak memory belongs to a process, so the test runs itself again in one of its own.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_gigabyte_streams_through_in_bounded_memory() {
    use std::process::Command;
    use std::{env, fs};

    use futures_util::StreamExt;
    use runtime::agent::Event;

    const ALONE: &str = "RUNTIME_TEST_ALONE";

    if env::var_os(ALONE).is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        let output = alone.arg("a_gigabyte_streams_through").env(ALONE, "1").output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains("ok. 1 passed"), "{stdout}");
        return;
    }
    let owner = Owner::new().await;
    let kind = Kind::Persistent(owner.workspace(owner.settings()));
    // One endless line that looks like a message, beside a flood of invalid text on stderr.
    let flood = r"tr '\0' '\377' </dev/zero | head -c 100000000 >&2 &
        printf {; head -c 899999999 /dev/zero; wait";
    let mut run = owner.start(&kind, sh(flood)).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut total = 0;
    while let Some(event) = run.next().await {
        match event {
            Event::Stdout { data } | Event::Stderr { data } => total += data.len(),
            Event::Exit(ending) => assert!(ending.success(), "{ending:?}"),
            _ => {}
        }
    }
    assert_eq!(total, 1_000_000_000);

    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 50_000, "{peak}");
}

#[tokio::test]
async fn a_stalled_reader_neither_defeats_a_time_out_nor_causes_one() {
    let owner = Owner::new().await;
    let kind = Kind::Persistent(owner.workspace(owner.settings()));
    let limit = Duration::from_secs(3);

    let mut endless = owner.start(&kind, sh("yes").timeout(limit)).await;
    first_output(&mut endless).await;
    let held_up = owner.start(&kind, sh("yes | head -c 9000000").idle_timeout(limit)).await;
    tokio::time::sleep(limit + Duration::from_secs(1)).await;
    let held_up = Transcript::read(held_up).await;
    assert_eq!((held_up.ending.outcome, held_up.stdout.len()), (Outcome::Exited, 9_000_000));

    // The watchdog stays until the run has been read to its end.
    let floods = async || owner.run_processes().await.iter().any(|line| line.ends_with(" yes"));
    eventually("the flood ends unread", async || !floods().await).await;
    assert_eq!(Transcript::read(endless).await.ending.outcome, Outcome::TimedOut);
    eventually("the watchdog ends", async || owner.run_processes().await.is_empty()).await;
}
