//! Exit codes, signals, job control and kills are as they would be without berth.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Dialogue, Project};
use crate::shell::terminal::Terminal;

/// Leaves a child behind, which connects to the original port once for each line of input.
const LEAVE_A_CHILD: &str =
    r#"exec 3<&0; (while read _ <&3; do "$PROBE" tcp 127.0.0.1 $DB; done) & echo $PPID"#;

#[test]
fn berth_ends_as_its_command_does() {
    let project = Project::new();
    let a = project.world.sandbox("a");
    let ran = project.shell(&a, "cat; echo err >&2; exit 7").input("in").exits(7);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("in", "err\n"));
    project.berth(&a, "shell -- no-such-program").exits(127).says("cannot run no-such-program");
    project.berth(&a, "shell -- ./compose.yaml").exits(126);
    project.berth(&a, "shell --sandbox none true").exits(125);

    let killed = project.shell(&a, "kill -HUP $$").spawn().wait().unwrap();
    assert_eq!(killed.signal(), Some(Signal::HUP.as_raw()));
    let mask =
        |words| project.berth(&a, words).arg("^Sig[BI]").arg("/proc/self/status").ok().stdout;
    assert_eq!(mask("shell grep"), mask("shell --no-redirect grep"));

    let elsewhere = project.world.berth(&project.world.main, "shell --sandbox a").input("pwd -P");
    assert_eq!(elsewhere.ok().stdout.trim_end(), a.dir.to_str().unwrap());
}

#[test]
fn a_descriptor_above_the_limit_on_open_files_reaches_the_command() {
    let project = Project::new();
    let a = project.world.sandbox("a");
    let line =
        r#"exec 500>&1; ulimit -n 256; "$BERTH" shell -- sh -c 'echo hi >/dev/fd/500; exit 7'"#;
    project
        .with_variables(project.world.command(&a.dir, "bash", "-c").arg(line))
        .exits(7)
        .prints("hi");
}

#[test]
fn a_signal_arrives_once_whether_it_is_for_berth_or_for_its_group() {
    let project = Project::new();
    let a = project.world.sandbox("a");
    let line = "trap 'echo interrupt' INT; trap 'echo end; exit 9' TERM; echo ready
        while :; do sleep 0.02; done";
    let mut run = project.shell(&a, line);
    run.command.process_group(0);
    let mut shell = Dialogue::start(run);
    let berth = Pid::from_child(&shell.child);
    assert_eq!(shell.next_line(), "ready");
    // A signal that comes before berth has seen the command start is sent again, lest it be lost.
    project.shell(&a, "true").ok();

    for send in [kill_process_group, kill_process] {
        send(berth, Signal::INT).unwrap();
        assert_eq!(shell.next_line(), "interrupt");
        // A round trip, after which berth has dealt with the signal.
        project.shell(&a, "true").ok();
    }
    kill_process(berth, Signal::TERM).unwrap();
    assert_eq!(shell.next_line(), "end");
    assert_eq!(shell.child.wait().unwrap().code(), Some(9));
}

#[test]
fn a_child_that_outlives_the_command_is_not_waited_for_and_stays_redirected() {
    let project = Project::new();
    let a = project.running("a");
    let mut shell = Dialogue::start(project.shell(&a, LEAVE_A_CHILD));
    shell.next_line();
    assert!(shell.child.wait().unwrap().success());
    assert_eq!(shell.ask(), "a");

    // Nor does berth hold the output open for a child that has let go of it.
    let detached = project.shell(&a, "sleep 600 >/dev/null 2>&1 & echo $!").ok().stdout;
    kill_process(Pid::from_raw(detached.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn killing_berth_lets_no_connection_through_to_the_main_stack() {
    let project = Project::new();
    let a = project.running("a");
    let start = || Dialogue::start(project.shell(&a, &format!("{LEAVE_A_CHILD}; wait")));

    let mut shell = start();
    shell.next_line();
    shell.child.kill().unwrap();
    shell.child.wait().unwrap();
    assert_eq!(shell.ask(), "a");

    let mut shell = start();
    let supervisor = Pid::from_raw(shell.next_line().parse().unwrap()).unwrap();
    kill_process(supervisor, Signal::KILL).unwrap();
    assert_eq!(shell.child.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    assert_eq!(shell.ask(), "Function not implemented");
}

#[test]
fn jobs_stop_and_go_on_at_a_terminal() {
    let project = Project::new();
    let a = project.running("a");
    let bash = project.world.command(&a.dir, "setsid", "--ctty --wait bash --norc -i");
    let mut terminal = Terminal::start(project.with_variables(bash).env("SHELL", "/bin/sh"));
    // Each answer is computed, so that the echo of what was typed is not taken for it.
    let mut enter = |keys: &str, answer: &str| {
        terminal.press(keys);
        terminal.wait_for(answer);
    };

    enter("\"$BERTH\" shell -- sh -c 'echo $((10+1))-up; exec sed s/^/got-/'\n", "11-up");
    enter("\x1a", "Stopped");
    enter("echo status-$?\n", "status-148");
    enter("fg\nline\n", "got-line");
    enter("\x04echo after-$?\n", "after-0");

    // An interactive shell has jobs of its own, and Ctrl-C ends only those.
    enter("\"$BERTH\" shell\n", "`exit` leaves it");
    enter("sh -c 'echo $((20+1))-up; exec sleep 600'\n", "21-up");
    enter("\x03", "^C");
    enter("echo from-$(\"$PROBE\" tcp 127.0.0.1 $DB)\n", "from-a");
    enter("exit 5\necho left-$?\n", "left-5");
}
