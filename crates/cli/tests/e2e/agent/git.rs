//! git inside `berth run`, and what the host's git has of it afterwards.

mod copies;
mod unseen;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Child;

use super::{AGENT, sh};
use crate::world::{Ran, Run, World, conda_forge, eventually, read, write};

/// A shell function that writes `$2` to the file `$1`, and commits that file alone.
const SAVE: &str = r#"set -e; export GIT_EDITOR=true
save() { echo "$2" > "$1"; git add "$1"; git commit -qm "$2" "$1"; }
"#;

/// A worktree on the branch `feat/a`, whose agent may commit.
struct Project {
    world: World,
    dir: PathBuf,
}

impl Project {
    /// `prepare` is a script that runs in the main checkout before the worktree is made.
    fn new(prepare: &str) -> Self {
        let settings = format!("{AGENT}git = 'commit'\n");
        let world = World::new(&[("infra.toml", &settings), ("a", "a\n"), ("b", "b\n")]);
        on_host(&world, &world.main, prepare).ok();
        let dir = world.sandbox("feat/a").dir;
        Self { world, dir }
    }

    fn agent(&self, script: &str) -> Run {
        sh(&self.world, &self.dir, "", &format!("{SAVE}{script}"))
    }

    fn user(&self, script: &str) -> String {
        on_host(&self.world, &self.dir, script).ok().stdout
    }

    fn in_main(&self, script: &str) -> String {
        on_host(&self.world, &self.world.main, script).ok().stdout
    }

    /// Starts the script, and waits for its first line of output.
    fn start(&self, script: &str) -> Child {
        let mut run = self.agent(script).spawn();
        let mut line = String::new();
        BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "{:?}", run.wait_with_output());
        run
    }

    /// The subjects of the branch's own commits, newest first.
    fn log(&self) -> String {
        self.user("git log --format=%s main..feat/a").replace('\n', " ").trim().to_owned()
    }

    /// The subjects of what the agent's other refs lead to on the host, by kind.
    fn copies(&self, kind: &str) -> String {
        self.in_main(&format!("git for-each-ref --format='%(subject)' 'refs/berth/*/{kind}/*'"))
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(
            self.user("git status"),
            "On branch feat/a\nnothing to commit, working tree clean\n"
        );
        self.user("git fsck --strict --no-dangling");
    }
}

#[test]
fn git_works_where_the_mount_seems_to_be_another_users() {
    let project = Project::new("");
    project.agent("export GIT_TEST_ASSUME_DIFFERENT_OWNER=1; save a changed").ok();
    assert_eq!(project.log(), "changed");
}

fn on_host(world: &World, dir: &Path, script: &str) -> Run {
    world.command(dir, "sh", "-c").arg(format!("{SAVE}{script}"))
}

/// Lets a started script past its `read`, and expects it to succeed.
fn finish(mut run: Child) {
    run.stdin.take().unwrap().write_all(b"\n").unwrap();
    let output = run.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[track_caller]
fn quiet(ran: &Ran) {
    assert!(!ran.stderr_of_run().contains("warning"), "{}", ran.stderr);
}

fn everyday_commands_work(project: &Project) {
    project.in_main("save b from-main");
    quiet(&project.agent("save c one; git commit -q --amend -m two; git rebase -q main").ok());
    assert_eq!(project.log(), "two");
    project.user("git merge-base --is-ancestor main HEAD");
    project.assert_clean();

    // A conflict outlasts its run, and `done` does not throw it away.
    project.in_main("save a theirs");
    project.agent("save a ours; git rebase main").exits(1).says("rebase is unfinished");
    assert_eq!(project.log(), "ours two");
    assert_eq!(project.user("git diff --cached --name-only"), "");
    project
        .world
        .berth(&project.dir, "done --keep-worktree")
        .exits(1)
        .says("unfinished git rebase");
    quiet(&project.agent("echo both > a; git add a; git rebase --continue").ok());
    assert_eq!(project.user("git show HEAD:a HEAD:b"), "both\nfrom-main\n");
    project.assert_clean();

    project.in_main("save d more");
    let script = "git merge -q main; git tag -a -m release v1
        echo x > a; git stash -q; echo y > a; git stash -qm kept; git stash drop -q 'stash@{1}'
        git branch -f main HEAD; git gc -q";
    quiet(&project.agent(script).ok());
    project.assert_clean();
    assert_eq!(project.in_main("git log -1 --format=%s main; git tag; git stash list"), "more\n");
    project.agent("git describe; git stash list").ok().prints("v1").prints("kept");

    project.world.berth(&project.dir, "done").ok().says("stay under refs/berth/");
    assert_eq!(project.copies("stash") + &project.copies("tags"), "On feat/a: kept\nrelease\n");
    project.in_main("git fsck --strict --no-dangling; git merge-base --is-ancestor main feat/a");
}

#[test]
fn commit_rebase_merge_stash_and_tag_work() {
    everyday_commands_work(&Project::new(""));
}

#[test]
#[ignore = "slow: installs git from conda-forge"]
fn an_image_with_an_older_git_works_in_a_reftable_repository() {
    let git = conda_forge("git").join("git");
    let project = Project::new(&format!(
        "rm -rf .git; '{}' init -qb main --ref-format=reftable; git add -A; git commit -qm first",
        git.display()
    ));
    sh(&project.world, &project.world.main, "", "git status && git log").ok().prints("first");
    everyday_commands_work(&project);
}

#[test]
fn the_user_and_the_agents_work_side_by_side() {
    let project = Project::new("");
    project.user("echo mine > a; git add a");
    let script = "git diff --cached --name-only; echo its > b; git add b; : > new; git add -N new";
    project.agent(script).ok().prints("a\n");
    assert_eq!(project.user("git status --short; rm new"), "M  a\nM  b\n?? new\n");

    // Each sees the other's commits while the run lasts.
    let long = project.start(
        "git rm -q --cached new; git commit -qm staged; echo ready
         until git log -1 --format=%s | grep -q user; do sleep 0.2; done; read _; save c last",
    );
    eventually(|| project.log() == "staged");
    project.agent("save d second-run").ok();
    project.user("save e user");
    finish(long);
    assert_eq!(project.log(), "last user second-run staged");
    project.assert_clean();

    // While the user's git holds its lock, nothing moves. berth is killed before it can.
    let lock = PathBuf::from(project.user("git rev-parse --git-path index.lock").trim());
    let commit_unseen = |script: &str| {
        write(&lock, "");
        let mut run = project.start(&format!("{script}; echo ready; read _"));
        run.kill().unwrap();
        run.wait().unwrap();
        fs::remove_file(&lock).unwrap();
    };
    commit_unseen("save f killed");
    assert!(project.log().starts_with("last"));
    project.world.berth(&project.dir, "ls").ok();
    assert!(project.log().starts_with("killed last"));
    project.assert_clean();

    commit_unseen("save g agents");
    project.user("save h users");
    project.world.berth(&project.dir, "ls").ok().says("changed on the host meanwhile");
    assert!(project.log().starts_with("users killed"));
    assert_eq!(project.copies("diverged"), "agents\n");
    assert_eq!(project.user("git status --short"), "A  g\n");
    project.agent("git commit -qm again").ok();
    assert!(project.log().starts_with("again users"));

    project.agent("git switch -qc side; save i aside").ok().says("left its branch");
    assert_eq!(project.copies("heads"), "aside\n");
    quiet(&project.agent("git switch -q feat/a; git merge -q side; git branch -qd side").ok());
    assert_eq!(project.copies("heads"), "");
    project.assert_clean();

    // The agent follows the host to another branch, and to a detached `HEAD`.
    project.agent("git branch next $(git commit-tree -m its-own HEAD^{tree})").ok();
    project.user("git switch -qc next");
    quiet(&project.agent("save j on-next").ok());
    project.user("git switch -q --detach");
    quiet(&project.agent("save k detached").ok());
    assert_eq!(project.user("git log -3 --format=%s; git status -s"), "detached\non-next\naside\n");
    assert_eq!(project.copies("heads"), "its-own\n");
}

#[test]
fn a_sparse_checkout_with_a_split_index_and_sha256_stays_clean() {
    let project = Project::new(
        "rm -rf .git; git init -qb main --object-format=sha256; git config core.splitIndex true
         mkdir in out; echo 1 > in/a; echo 1 > out/b; git add -A; git commit -qm first",
    );
    project.in_main("save out/b outside");
    project.user("git sparse-checkout set --cone --sparse-index in");
    quiet(&project.agent("save in/a inside; git rebase -q main").ok());
    assert_eq!(project.user("git status -s; git show HEAD:out/b; ls -d */"), "outside\nin/\n");
}

#[test]
fn what_the_hosts_index_passes_over_the_agents_does_too() {
    let project = Project::new("save c c; mkdir in out; save in/a in; save out/b out");
    // A rootless engine shows another owner, and git never refreshes a marked file's.
    project.user("git config core.checkStat minimal");
    project.agent("true").ok();
    project.in_main("save c from-main");
    project.user("git update-index --skip-worktree a c; echo local >>a");
    project.agent("git reset -q --hard; git rebase -q main").ok();
    project.user("git update-index --assume-unchanged b; echo local >>b");
    project.agent("echo new >in/a; git commit -qam all").ok();
    assert_eq!(project.user("git diff --name-only main; cat a c"), "in/a\na\nlocal\nfrom-main\n");
    assert_eq!(project.user("git ls-files -v a b c"), "S a\nh b\nS c\n");

    project.user("git update-index --no-skip-worktree a; git show :a >a");
    project.user("git sparse-checkout set in");
    assert_eq!(project.agent("git status -s").ok().stdout, "");
    let mut run = project
        .start("echo ready; until git tag | grep -q full; do sleep 0.2; done; git reset -q --hard");
    project.user("until git sparse-checkout disable; do sleep 0.1; done; git tag full");
    assert!(run.wait().unwrap().success());
    assert_eq!(project.user("cat out/b"), "out\n");
}

#[test]
fn staged_archives_and_env_files_without_a_key_are_staged_for_the_agent_too() {
    let project = Project::new(
        "tar czf old.tgz a; git add old.tgz; git commit -qm old; save .gitignore '!.env.test'",
    );
    project.user(
        "git mv old.tgz new.tgz; git archive -o b.zip HEAD b; echo API_KEY=fake-key >.env.test
         git add -A; echo MORE=1 >>.env.test",
    );
    let seen = project.agent("git clean -qfd; git status -s").ok().stdout;
    assert_eq!(seen, "AM .env.test\nA  b.zip\nR  old.tgz -> new.tgz\n");
}

#[test]
fn committing_everything_passes_over_what_is_hidden_or_ignored_on_the_host() {
    let project = Project::new(
        "mkdir prod; save prod/x kept; echo '*.private' > ../ignored
         git config core.excludesFile \"$PWD/../ignored\"",
    );
    project.agent("git branch -m other").ok().says("git switch --create feat/a");
    project.user("echo \"hide = ['prod', 'b']\" >> infra.toml; echo mine > notes.private");

    let script = "git switch -q --create feat/a; save c one";
    quiet(&project.agent(script).ok());
    quiet(&project.agent("git add --all; git commit -qam all; git status -s").ok());
    assert_eq!(project.user("git diff --name-only main"), "c\ninfra.toml\n");
    project.assert_clean();
}

#[test]
fn what_the_agent_does_to_its_git_folder_stays_there() {
    let project = Project::new("");
    let script = r#"g=$(git rev-parse --git-dir)
        for o in $(cat "$g/objects/info/alternates"); do if touch "$o/new"; then exit 9; fi; done
        git config core.fsmonitor 'touch ran;:'; git config core.hooksPath .; save c fine; rm -f ran
        git config --unset core.fsmonitor; git branch -qD main"#;
    project.agent(script).ok();
    project.assert_clean();

    let script = r#"tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)"#;
    project.agent(script).ok().says("hasDotgit");
    assert_eq!(project.log(), "fine");
    project.world.berth(&project.dir, "done").exits(1).says("cannot be imported");

    project.agent(r#"rm -rf "$(git rev-parse --git-dir)"/* 2>/dev/null || true"#).ok();
    quiet(&project.agent("save d again").ok());
    assert_eq!(project.log(), "again fine");
    project.assert_clean();
}

#[test]
fn a_filter_or_hook_that_the_image_lacks_is_never_passed_over_in_silence() {
    let project = Project::new(
        "printf '#!/bin/sh\\nexec tr a-z n-za-m' > ../rot13; chmod +x ../rot13
         git config filter.rot.clean \"'$PWD/../rot13'\"
         printf '#!/bin/sh\\necho checked >&2' > .git/hooks/pre-commit
         ln -s ../../../rot13 .git/hooks/post-commit; chmod +x .git/hooks/pre-commit
         save .gitattributes '*.enc filter=rot'",
    );
    project.agent("save x.enc plain").exits(128).says("clean filter 'rot' failed");
    project
        .agent("rm x.enc; save c fine")
        .ok()
        .says("checked")
        .says("skipped the hook post-commit");
    assert_eq!(project.log(), "fine");
}

#[test]
#[ignore = "slow: installs git-lfs from conda-forge"]
fn lfs_files_work_with_and_without_git_lfs_in_the_image() {
    let bin = conda_forge("git-lfs");
    let project = Project::new("");
    let (world, dir) = (&project.world, &project.dir);
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let user =
        |dir: &Path, script: &str| on_host(world, dir, script).env("PATH", &path).ok().stdout;
    let agent = |dir: &Path, script: &str| {
        sh(world, dir, "", &format!("{SAVE}{script}")).env("PATH", &path).ok()
    };
    user(
        &world.main,
        "git lfs install --local; git lfs track '*.bin'; git add -A; git commit -qm lfs
        save old.bin old",
    );
    user(dir, "git merge -q main");
    user(&world.main, "save main.bin from-main");

    // What the package sets in an image's own configuration.
    let installed = "export PATH=$PATH:/berth/home
        git config --global filter.lfs.process 'git-lfs filter-process'; git lfs version >&2;";
    for (name, start) in [("without", ""), ("with", installed)] {
        for dir in [dir, &world.main].into_iter().filter(|_| !start.is_empty()) {
            let program = fs::read(bin.join("git-lfs")).unwrap();
            sh(world, dir, "", "cat > ~/git-lfs; chmod +x ~/git-lfs")
                .env("PATH", &path)
                .input(program)
                .ok();
        }
        let status = format!("{start} touch old.bin; git status --short");
        assert_eq!(agent(&world.main, &status).stdout, "", "{name}");

        let work = format!(
            "{status}; save {name}.bin {name}; git rebase -q main; rm *.bin; git checkout -q main -- main.bin; git checkout -q ."
        );
        assert_eq!(agent(dir, &work).stdout, "", "{name}");
        assert_eq!(read(dir.join("main.bin")), "from-main\n");
        assert!(
            user(dir, &format!("git show HEAD:{name}.bin")).starts_with("version https://git-lfs")
        );
        let check =
            format!("git lfs fsck >&2; git status -s; rm *.bin; git checkout -q .; cat {name}.bin");
        assert_eq!(user(dir, &check), format!("{name}\n"));
    }

    user(dir, r#"printf '\nhide = ["old.bin"]\n' >>infra.toml"#);
    let work = "test ! -s old.bin; git add --renormalize .; git commit -qam hidden";
    agent(dir, &format!("{installed} {work}"));
    assert_eq!(user(dir, "git show --format= --name-only; cat old.bin"), "infra.toml\nold\n");
}
