//! The agent's git beside files that are hidden, or have stand-ins.

use super::Project;
use crate::agent::sh;
use crate::world::read;

const KEY: &str = "A_TOKEN=sk-theirs0123456789abcdefghij";
/// Commits files to hide, and code of five lines. `.env` is ignored.
const FILES: &str = r#"mkdir prod; save prod/old 1; save prod/gone 1; save 'prívate [1]' 1
    save code "$(seq 5)"; save .gitignore .env
    save infra.toml "$(cat infra.toml)
hide = ['prod', 'prívate [1]', 'notes']""#;

#[test]
fn a_rebase_brings_changes_to_them_and_no_reset_or_checkout_costs_one() {
    for start in ["", "git sparse-checkout set prod"] {
        let project = Project::new(FILES);
        project.in_main(
            "git rm -q prod/gone; git commit -qm gone; save prod/new 2; chmod +x prod/old; save prod/old 2
             save 'prívate [1]' 2; save code \"$(seq 0 5)\"",
        );
        project.user(&format!(
            "{start}
             save prod/mine mine; echo {KEY} | tee .env >>code; echo mine >notes
             git update-index --assume-unchanged prod/old"
        ));

        let work =
            "git reset -q HEAD~; sleep 1; git reset -q ORIG_HEAD; git checkout -q main; git checkout -q -
            echo agent >a; git stash -qu; git stash pop -q; git add -A; git commit -qam all
            git show --format= --name-only; git rebase -q main; sleep 2; git status -s; ls prod";
        let ran = project.agent(work).ok();
        assert_eq!(ran.stdout, "a\n");
        assert!(!ran.stderr.contains("files lack"), "{}", ran.stderr);
        assert_eq!(read(project.dir.join("code")), format!("0\n1\n2\n3\n4\n5\n{KEY}\n"));
        let state = "git status -s; git diff --name-only main HEAD; cat prod/old prív*";
        assert_eq!(project.user(state), " M code\n?? notes\na\nprod/mine\n2\n2\n");
        assert_eq!(
            project.user("ls prod; test -x prod/old; git ls-files -v prod/old"),
            "mine\nnew\nold\nh prod/old\n"
        );
    }
}

#[test]
fn the_users_version_stays_where_a_change_would_replace_its_work() {
    let project = Project::new(FILES);
    project.in_main("save prod/old 2; save code other");
    project
        .user(&format!("save prod/mine mine; echo edit >prod/old; echo {KEY} | tee .env >>code"));

    let ran = project.agent(
        "git reset -q --hard main; grep TOKEN code >copy; git add copy; git commit -qm copy",
    );
    let ran = ran.ok().says("committed a stand-in for a key, in copy");
    ran.says("to prod/mine").says("to prod/old").says("to code");
    assert_eq!(
        project.user("cat prod/mine prod/old; tail -n2 code"),
        format!("mine\nedit\n5\n{KEY}\n")
    );
}

#[test]
fn a_squash_onto_a_branch_that_has_moved_costs_no_committed_change() {
    for mode in ["--mixed", "--soft"] {
        let project = Project::new(FILES);
        project
            .in_main("save code \"$(seq 0 5)\"; git rm -q prív*; git commit -qm rm; save notes 1");
        project.user(&format!("save code \"$(seq 6)\"; echo {KEY} | tee .env >>code"));
        let ran = project.agent(&format!("git reset -q {mode} main; sleep 2")).ok();
        ran.says("change to code").says("change to notes");
        assert_eq!(project.user("cat prív* code"), format!("1\n1\n2\n3\n4\n5\n6\n{KEY}\n"));
    }
}

#[test]
fn a_file_that_loses_its_key_during_the_agents_rebase_still_follows_it() {
    let project = Project::new(FILES);
    project.in_main("save code \"$(seq 0 5)\"; save a main");
    project.user(&format!("echo {KEY} | tee .env >>code"));
    project.agent("save a agent; ! git rebase -q main").ok();
    project.user("seq 5 >code");
    project.agent("echo both >a; git add a; git rebase --continue").ok();
    assert_eq!(project.user("git status -s; head -n1 code"), "0\n");
}

#[test]
fn a_staged_rename_to_one_stays_the_users_in_both_halves() {
    for has_run_before in [false, true] {
        let project = Project::new("save .gitignore .env; save code \"$(seq 50)\"");
        if has_run_before {
            project.agent("true").ok();
        }
        project.user(&format!("git mv code moved; echo {KEY} | tee .env >>moved; git add moved"));
        project.agent("echo agent >a; git add -A; git commit -qam all").ok();
        let state = project.user("git show --format= --name-only; git status -s");
        assert_eq!(state, "a\nR  code -> moved\n");
    }
}

#[test]
fn an_agent_that_disables_its_sparse_checkout_deletes_none_of_them() {
    let project = Project::new(FILES);
    let marked = "until git ls-files -t prod/old | grep -q ^S; do sleep 0.1; done";
    let work =
        "save b agent; git reset -q main; git commit -qam all; git show --format= --name-only";
    let ran = project.agent(&format!("git sparse-checkout disable || :; {marked}; {work}"));
    assert_eq!(ran.ok().stdout, "b\n");

    project.agent("git rm -q --cached --sparse prod/old; git commit -qm rm").ok().says("prod/old");
    assert_eq!(read(project.dir.join("prod/old")), "1\n");
}

#[test]
fn a_file_that_the_user_has_marked_keeps_its_edits_beside_them() {
    let project = Project::new(FILES);
    project.user("save local 1; git update-index --skip-worktree local; echo edit >local");
    project.agent("git reset -q --hard; ! git checkout -q main").ok();
    assert_eq!(read(project.dir.join("local")), "edit\n");
}

#[test]
fn what_is_hidden_during_the_agents_merge_stays_out_of_it() {
    let project = Project::new("mkdir prod; save prod/old 1");
    project.in_main("save a main");
    project.agent("save a agent; ! git merge -q main").ok();
    project.user("echo \"hide = ['prod']\" >>infra.toml");
    project.agent("git checkout -q --ours a; git commit -qa --no-edit").ok();
    assert_eq!(project.user("git diff --name-only HEAD~; git status -s"), "infra.toml\n");
}

#[test]
fn no_side_of_the_users_conflict_shows_a_key_before_or_after_it_is_resolved() {
    let project = Project::new("save .gitignore .env");
    let conflict = format!(
        "echo {KEY} | tee .env >>a; git stash -q; save a other; ! git stash pop -q; echo plain >a"
    );
    let search = "! git cat-file --batch-all-objects --batch | grep -a 'their[s]'";
    let (world, dir) = (&project.world, &project.dir);
    for step in [&conflict, "git add a"] {
        project.user(step);
        project.in_main(step);
        for dir in [dir, &world.main] {
            sh(world, dir, "", search).ok();
        }
    }
}
