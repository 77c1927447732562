//! `done --merged`, on branches that were merged in each way, and on some that only look so.

use crate::world::{World, write};

const FILES: [(&str, &str); 2] =
    [("compose.yaml", "services: {web: {image: x}}"), ("list", "1\n2\n3\n4\n5\n6\n")];

/// Runs `script` in the main checkout. Its `edit BRANCH FILE TEXT` commits in that worktree.
fn sh(world: &World, script: &str) {
    let edit = r#"edit() { (cd "../app-$1"; printf "$3" >>"$2"; git add -A; git commit -qm x); }"#;
    world.command(&world.main, "sh", "-ec").arg(format!("{edit}\n{script}")).ok();
}

fn merged(world: &World, flags: &str) -> Vec<String> {
    let words = format!("done --merged --dry-run --json {flags}");
    let report = world.berth(&world.main, words.trim_end()).ok().json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let all = report["merged"].as_array().unwrap().iter();
    all.map(|each| format!("{} in {}", text(&each["branch"]), text(&each["into"]))).collect()
}

#[test]
fn a_branch_is_merged_when_all_of_its_own_commits_are() {
    let world = World::offline(&FILES);
    for branch in "ff merge squash rebase later indented binary empty new followed reset".split(' ')
    {
        world.sandbox(branch);
    }
    sh(
        &world,
        r"edit ff a 1; git merge -q --ff-only ff
        edit merge b 1; git merge -q --no-edit merge
        edit squash list '7\n'; edit squash 'é *' 1
        sed -i.old s/4/four/ list; rm list.old; git commit -qam 'a line nearby'
        edit rebase c 1; edit rebase d 1; git cherry-pick rebase~ rebase
        edit later e 1; edit indented f 1; edit binary g '\0'
        for each in squash later indented; do git merge -q --squash $each; git commit -qm x; done
        printf '\0other' >g; git add g; git commit -qm x
        edit later h 1; edit indented f ' '
        git -C ../app-empty commit -q --allow-empty -m draft
        git -C ../app-followed merge -q --ff-only main
        edit reset i 1; git -C ../app-reset reset -q --hard main",
    );
    world.sandbox("stacked --base squash");

    let expected = ["ff", "merge", "squash", "rebase"].map(|branch| format!("{branch} in main"));
    assert_eq!(merged(&world, ""), expected);
}

#[test]
fn work_that_was_reverted_or_never_arrived_is_not_merged() {
    let world = World::offline(&[FILES[0], ("twins", "a\noff\nb\nc\nd\noff\ne\n")]);
    let undone = "ff merge squash rebase part dropped twin evil";
    let merged_still = ["again", "own-revert", "rebased", "caught-up"];
    for branch in undone.split(' ').chain(merged_still) {
        world.sandbox(branch);
    }
    sh(
        &world,
        r#"two() { edit $1 $1.txt '1\n'; edit $1 $1.txt '2\n'; }
        on() { branch=$1; shift; git -C ../app-$branch "$@"; }
        squash() { git merge -q --squash $1; git commit -qm x; }
        undo() { git revert -n "$@"; git commit -qm x; }
        two ff; git merge -q ff; undo HEAD HEAD~
        two merge; git merge -q --no-edit merge; undo -m1 HEAD; on merge merge -q main
        two squash; squash squash; undo HEAD
        two rebase; git cherry-pick rebase~ rebase; undo HEAD HEAD~
        two part; git merge -q --no-edit part; undo part
        edit dropped a 1; on dropped rebase -q --onto main HEAD
        sed -i.old 2s/off/on/ ../app-twin/twins; rm ../app-twin/twins.old; on twin commit -qam x
        sed -i.old 6s/off/on/ twins; rm twins.old; git commit -qam x
        edit evil b 1; on evil merge -q --no-commit main; edit evil c 1; git cherry-pick evil~

        two again; squash again; undo HEAD; undo HEAD
        two own-revert; on own-revert revert --no-edit HEAD; git cherry-pick ..own-revert
        two rebased; on rebased rebase -q main; git merge -q rebased
        two caught-up; squash caught-up; on caught-up merge -q --no-edit main
        on rebased rebase -q main"#,
    );
    assert_eq!(merged(&world, ""), merged_still.map(|branch| format!("{branch} in main")));
}

#[test]
fn merges_on_the_remote_count_once_they_are_fetched() {
    let world = World::offline(&FILES);
    sh(
        &world,
        "git clone -q . ../app-origin; git remote add origin ../app-origin; cd ../app-origin
        git branch fresh; git branch develop; git checkout -qb review; edit origin a 1
        git checkout -q main; cd ../app; git fetch -q",
    );
    for branch in ["review", "fresh", "develop"] {
        world.sandbox(branch);
    }
    sh(&world, "git -C ../app-origin merge -q --no-ff --no-edit review");
    assert_eq!(merged(&world, ""), [""; 0]);
    assert_eq!(merged(&world, "--fetch"), ["review in origin/main"]);

    sh(&world, "git -C ../app-develop merge -q --no-ff --no-edit review");
    assert_eq!(merged(&world, "--into develop"), ["review in develop"]);
    world.berth(&world.main, "done --merged --into gone").exits(2).says("no branch `gone`");
}

#[test]
fn nothing_goes_unasked_or_with_unsaved_work() {
    // With no Compose file, a removal needs no engine.
    let world = World::offline(&[(".devops-ai/infra.toml", "[[setup]]\nname = 'a'\nrun = 'true'")]);
    let [clean, dirty] = ["clean", "dirty"].map(|branch| {
        world.berth(&world.main, "new").arg(branch).ok();
        world.main.with_file_name(format!("app-{branch}"))
    });
    sh(&world, "edit clean a 1; edit dirty b 1; git merge -q --no-ff --no-edit clean dirty");
    write(dirty.join("notes"), "mine");

    let asked = world.berth(&world.main, "done --merged").exits(1);
    asked.prints("stays (untracked: notes)").says("--yes");
    assert!(clean.exists());

    world.berth(&world.main, "done --merged --yes").ok().says("removed `clean`");
    assert!(!clean.exists() && dirty.exists());
    assert_eq!(merged(&world, ""), ["dirty in main"]);
}
