//! What the agent's git is given of the host's settings, index and history, and what it is not.

use std::fs;
use std::io::{BufRead, BufReader};

use super::{Project, on_host, quiet};
use crate::agent::sh;

#[test]
fn no_token_in_gits_files_can_be_read() {
    let project = Project::new(
        "git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
         git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm lib",
    );
    // A removed submodule leaves its git folder, which names a checkout that is gone.
    project.in_main(
        "git -c protocol.file.allow=always submodule add -q ../lib old; git commit -qm old
         git -C old config filter.unused.clean cat; git rm -q old; git commit -qm removed",
    );
    let plant = "for dir in . lib; do (cd $dir
        git config remote.origin.url https://me:hunter2@git.example.test/app.git
        git config http.extraHeader 'Authorization: hunter2'
        git config url.https://hunter2@git.example.test/.insteadOf gh:
        GIT_REFLOG_ACTION='pull https://hunter2@git.example.test' git reset -q
        echo hunter2 > \"$(git rev-parse --git-dir)/FETCH_HEAD\"); done";
    project.user(plant);
    project.in_main(plant);

    let (world, root) = (&project.world, project.world.root.display());
    let search = format!(
        "git status -s && git remote get-url origin && git -C lib log --format=%s
         grep -rl 'hunter[2]' '{root}' /berth; env | grep 'hunter[2]'; true"
    );
    for dir in [&project.dir, &world.main] {
        assert_eq!(
            sh(world, dir, "", &search).ok().stdout,
            "https://git.example.test/app.git\nlib\n"
        );
    }
    // An agent that only reads sees the host's commits, also while it runs.
    let wait = "git log >/dev/null; echo ready; until git log | grep -q later; do sleep 0.2; done";
    let mut run = sh(world, &world.main, "--timeout 120", wait).spawn();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    project.in_main("save a later");
    assert!(run.wait().unwrap().success());
}

#[test]
fn what_is_staged_stashed_or_amended_away_shows_no_key() {
    let project = Project::new("save .gitignore '.env\n*.yml'");
    let plant = "key() { echo \"A_TOKEN=sk-theirs0123456789abcdefghij$1\"; }
        key 1 >.env; git stash -qa; key 2 >.env; git add -f .env; git reset -q
        key 3 >c; git add c; git commit -qm c; git rm -q c; git commit -q --amend --allow-empty -m d
        git gc -q
        cp .env gone; key 4 >.env.gone; cp .env copy; key 5 >app.yml; cat .env >>a; echo mine >new
        git add -f .env gone .env.gone copy app.yml a new; rm gone .env.gone; echo a >a
        cp .env intended; git add -N intended
        tar czf gone.tgz .env; key 6 >.env.test; git add gone.tgz .env.test
        rm gone.tgz; echo PORT=1 >.env.test";
    project.user(plant);
    project.in_main(plant);

    let (world, dir) = (&project.world, &project.dir);
    let search = "(git cat-file --batch-all-objects --batch; cat * .env) | grep -ac 'their[s]'
        git fsck --no-dangling; git status -s; git clean -qfd; git show :new
        git cat-file -t :gone.tgz; cat .env.test";
    for dir in [dir, &world.main] {
        assert_eq!(sh(world, dir, "", search).ok().stdout, "0\nA  new\nmine\nPORT=1\n");
    }

    // What is staged during a run is left out too, and all of it stays staged on the host.
    let wait = "echo ready; until git ls-files | grep -q late; do sleep 0.2; done
        git add -A; git commit -qam all; ! git cat-file --batch-all-objects --batch | grep 'their[s]'";
    let mut run = project.start(wait);
    project.user(
        "id=$( (cat .env; echo) | git hash-object -w --stdin); echo late >late
         until git update-index --add --cacheinfo 100644,$id,early late; do sleep 0.1; done",
    );
    assert!(run.wait().unwrap().success());
    assert_eq!(project.user("git show --format= --name-only"), "late\nnew\n");
    let staged = project.user("git diff --cached --name-only").replace('\n', " ");
    assert_eq!(staged, ".env .env.gone .env.test a app.yml copy early gone gone.tgz ");
}

#[test]
#[ignore = "slow: a prune between two runs, and a removal"]
fn the_copied_history_outlasts_a_prune_and_goes_with_the_last_sandbox() {
    let project = Project::new("git switch -qc old; save c pruned; git switch -q main");
    project.agent("git show old:c").ok().prints("pruned");
    project.in_main(
        "git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now
         save .env.test A_TOKEN=sk_test_tracked0123456789abcdefghij",
    );
    // git does not store again what the copy has, and the rebase brings in no new key.
    quiet(
        &project.agent("save c pruned; git rebase -q main; cat .env.test").ok().prints("tracked"),
    );
    assert_eq!(project.log(), "pruned");
    project.assert_clean();

    let copies = || fs::read_dir(project.world.home.join("git-objects")).unwrap().count();
    assert_eq!(copies(), 1);
    project.world.berth(&project.dir, "done --force").ok();
    assert_eq!(copies(), 0);
}

#[test]
fn what_an_unfinished_rebase_has_brought_in_is_committed_as_it_is() {
    let project = Project::new("save .gitignore .env; save old.7z one");
    project.in_main(
        "save old.7z two; save new.7z three; save a theirs
         save .env.test A_TOKEN=sk_test_tracked0123456789abcdefghij",
    );
    project.user("echo B_TOKEN=sk-theirs0123456789abcdefghij >.env");
    project.agent("save a ours; git rebase main").exits(1);
    project.agent("echo both >a; git add -A; git rebase --continue; ! grep theirs .env").ok();
    assert_eq!(project.user("git diff --name-only main"), "a\n");
}

#[test]
#[ignore = "slow: a clone, and three runs in it"]
fn a_shallow_partial_clone_shows_what_is_fetched_later() {
    let project = Project::new("save a old; save a new; git config uploadpack.allowFilter true");
    project.in_main("git clone -q --depth 1 --filter=blob:none \"file://$PWD\" '../a:clone'");
    let (world, clone) = (&project.world, project.world.main.with_file_name("a:clone"));
    assert_eq!(sh(world, &clone, "", "git log --format=%s").ok().stdout, "new\n");
    on_host(world, &clone, "git fetch -q --unshallow").ok();
    assert_eq!(sh(world, &clone, "", "git log -2 --format=%s").ok().stdout, "new\nold\n");
    on_host(world, &clone, "git checkout -q HEAD~; git checkout -q -").ok();
    assert_eq!(sh(world, &clone, "", "git show HEAD~:a").ok().stdout, "old\n");
}

#[test]
fn no_stand_in_is_committed_in_a_sparse_checkout_or_by_force() {
    let project = Project::new("save .gitignore .env; save 'é [1].py' code");
    project.user(
        "git sparse-checkout set in
         echo A_TOKEN=sk-theirs0123456789abcdefghij | tee .env >>'é [1].py'",
    );
    project.agent("echo new >a; git add -A; git commit -qam all; git rebase -q main").ok();
    assert_eq!(project.user("git diff --name-only main HEAD"), "a\n");
    project.agent("git add -f --sparse .env").exits(128).says(".env has stand-ins");
}
