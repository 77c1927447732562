//! Which code `new` checks out: remotes' branches, pull requests, and clones of every kind.

use std::path::{Path, PathBuf};

use crate::world::{Ran, World, read, write};

const COMPOSE: (&str, &str) = ("compose.yaml", "services: {web: {image: x}}");

/// The world's main checkout is the remote, and `clone` is the user's.
struct Scene {
    world: World,
    clone: PathBuf,
}

impl Scene {
    fn cloned_with(options: &str) -> Self {
        let world = World::offline(&[COMPOSE, ("code", "main")]);
        world.commit(&world.main);
        let url = format!("file://{}", world.main.display());
        world.git(&world.root, &format!("clone -q {options}")).arg(url).arg("clone").ok();
        Self { clone: world.root.join("clone"), world }
    }

    /// Points the remote's `reference` at a new commit on `parent`, whose `code` is `text`.
    fn push(&self, reference: &str, parent: &str, text: &str) {
        let Self { world, .. } = self;
        world.git(&world.main, &format!("checkout -q --detach {parent}")).ok();
        write(world.main.join("code"), text);
        world.commit(&world.main);
        world.git(&world.main, &format!("update-ref {reference} HEAD")).ok();
        world.git(&world.main, "checkout -q main").ok();
    }

    fn new_worktree(&self, words: &str) -> (PathBuf, Ran) {
        let ran = self.world.berth(&self.clone, &format!("new --no-start {words}")).ok();
        (ran.stdout.trim_end().into(), ran)
    }

    fn code_of(&self, words: &str) -> String {
        read(self.new_worktree(words).0.join("code"))
    }

    /// What `done` does to git, without an engine.
    fn remove(&self, dir: &Path) {
        self.world.git(&self.clone, "worktree remove --force").arg(dir).ok();
    }

    fn git(&self, dir: &Path, words: &str) -> String {
        self.world.git(dir, words).ok().stdout.trim_end().to_owned()
    }
}

#[test]
fn a_remotes_branch_can_be_named_as_git_prints_it() {
    let scene = Scene::cloned_with("");
    scene.push("refs/heads/review", "main", "theirs");
    let (dir, _) = scene.new_worktree("origin/review");
    assert_eq!(read(dir.join("code")), "theirs");
    assert_eq!(scene.git(&dir, "rev-parse --abbrev-ref HEAD @{u}"), "review\norigin/review");
    assert_eq!(scene.new_worktree("remotes/origin/review").0, dir);

    let (beside_main, _) = scene.new_worktree("origin/main");
    assert_eq!(scene.git(&beside_main, "branch --show-current"), "origin-main");
    let slip = scene.world.berth(&scene.clone, "new --no-start origin/reveiw").exits(2);
    slip.says("has no branch `reveiw`");
    assert_eq!(scene.git(&scene.clone, "branch --list *reveiw"), "");
}

#[test]
fn another_remotes_branch_of_the_same_name_gets_a_branch_of_its_own() {
    let scene = Scene::cloned_with("");
    scene.push("refs/heads/fix", "main", "fork");
    scene.git(&scene.world.root, "clone -q --bare app fork.git");
    scene.git(&scene.clone, "remote add alice ../fork.git");
    scene.push("refs/heads/fix", "main", "origin");
    scene.push("refs/heads/alice/idea", "main", "idea");

    assert_eq!(scene.code_of("fix --fetch"), "origin");
    assert_eq!(scene.code_of("alice/fix"), "fork");
    assert_eq!(scene.code_of("alice/idea"), "idea");
    assert_eq!(scene.code_of("fix"), "origin");
}

#[test]
fn a_tag_or_a_commit_is_where_its_branch_starts() {
    let scene = Scene::cloned_with("");
    scene.push("refs/tags/v1", "main", "released");
    scene.git(&scene.clone, "fetch -q --tags");
    let commit = scene.git(&scene.clone, "rev-parse --short=10 v1");
    assert_eq!(scene.code_of("v1"), "released");
    assert_eq!(scene.code_of(&commit), "released");
    assert_eq!(scene.code_of("v1"), "released");
}

#[test]
fn pull_requests_come_from_githubs_and_gitlabs_refs() {
    let scene = Scene::cloned_with("--depth 1");
    scene.push("refs/pull/7/head", "main", "seven");
    scene.push("refs/merge-requests/8/head", "main", "eight");
    let (dir, _) = scene.new_worktree("'#7'");
    assert_eq!(read(dir.join("code")), "seven");
    assert_eq!(scene.git(&dir, "branch --show-current"), "pr-7");
    assert_eq!(scene.new_worktree("pull/7/head --fetch").0, dir);
    for name in ["'#8'", "!8", "merge-requests/8/head", "origin/merge-requests/8"] {
        assert_eq!(scene.code_of(name), "eight");
    }
    scene.world.berth(&scene.clone, "new --no-start '#9'").exits(2).says("no remote has a pull");

    scene.push("refs/pull/7/head", "refs/pull/7/head", "pulled");
    scene.git(&dir, "pull -q --ff-only");
    assert_eq!(read(dir.join("code")), "pulled");
    scene.git(&scene.clone, "remote set-url origin ../nowhere");
    scene.new_worktree("'#7'").1.says("as it was last fetched");
}

#[test]
fn a_pull_request_is_followed_until_it_has_local_work() {
    let scene = Scene::cloned_with("");
    let pull = "refs/pull/7/head";
    scene.push(pull, "main", "first");
    let (dir, _) = scene.new_worktree("'#7'");
    scene.push(pull, pull, "updated");
    assert_eq!(scene.code_of("'#7'"), "updated");
    scene.push(pull, "main", "forced");
    assert_eq!(scene.code_of("pr-7 --fetch"), "forced");
    scene.remove(&dir);
    scene.push(pull, "main", "forced again");
    assert_eq!(scene.code_of("'#7'"), "forced again");

    write(dir.join("code"), "uncommitted");
    scene.push(pull, "main", "later");
    scene.new_worktree("'#7'").1.says("lacks the latest commits of origin/pull/7/head");
    assert_eq!(read(dir.join("code")), "uncommitted");
    scene.world.commit(&dir);
    scene.remove(&dir);
    scene.new_worktree("'#7'").1.says("it has commits of its own, which are kept");
    assert_eq!(read(dir.join("code")), "uncommitted");
}

#[test]
fn following_a_pull_request_runs_none_of_its_hooks() {
    let scene = Scene::cloned_with("");
    let Scene { world, clone } = &scene;
    scene.git(clone, "config core.hooksPath hooks");
    scene.git(&world.main, "checkout -q -b theirs");
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        write(world.main.join("hooks").join(hook), "#!/bin/sh\ntouch ran\n");
    }
    world.command(&world.main, "chmod", "-R +x hooks").ok();
    world.commit(&world.main);
    scene.push("refs/pull/7/head", "theirs", "first");
    let (dir, _) = scene.new_worktree("'#7'");
    scene.push("refs/pull/7/head", "theirs", "second");
    assert_eq!(scene.code_of("'#7'"), "second");
    assert!(!dir.join("ran").exists());
}

#[test]
fn a_branch_that_was_made_before_the_fetch_becomes_the_remotes() {
    for options in ["", "--depth 1", "--single-branch", "--bare"] {
        let scene = Scene::cloned_with(options);
        for name in ["early", "kept", "other"] {
            scene.push(&format!("refs/heads/{name}"), "main~1", name);
        }
        let (early, _) = scene.new_worktree("early");
        scene.remove(&early);
        assert_eq!(scene.code_of("early --fetch"), "early", "{options}");
        assert_eq!(scene.git(&early, "rev-parse --abbrev-ref @{u}"), "origin/early");
        assert_eq!(scene.code_of("other --fetch"), "other", "{options}");
        assert_eq!(scene.code_of("based --base origin/kept --fetch"), "kept", "{options}");

        // A branch that the remote has deleted must not break `git fetch`.
        scene.git(&scene.world.main, "branch -D other");
        scene.git(&early, "fetch -q");
    }
}

#[test]
fn no_local_commit_is_ever_dropped() {
    let scene = Scene::cloned_with("");
    let (dir, _) = scene.new_worktree("mine");
    write(dir.join("code"), "mine");
    scene.world.commit(&dir);
    scene.git(&dir, "branch stacked");
    scene.git(&dir, "push -q -u origin mine");
    scene.remove(&dir);
    scene.push("refs/heads/mine", "main", "overwritten");
    assert_eq!(scene.code_of("mine --fetch"), "mine");

    // Its only commit is on no other branch, though it was not made on this one.
    let lone = scene.git(&scene.clone, "commit-tree -m lone -p main mine^{tree}");
    scene.git(&scene.clone, &format!("branch lone {lone}"));
    scene.push("refs/heads/lone", "main", "theirs");
    assert_eq!(scene.code_of("lone --fetch"), "mine");
    assert_eq!(scene.code_of("origin/lone"), "theirs");
}

#[test]
fn without_a_fetch_only_berths_own_empty_branch_is_moved() {
    let scene = Scene::cloned_with("");
    scene.git(&scene.clone, "branch users");
    scene.remove(&scene.new_worktree("berths").0);
    scene.push("refs/heads/users", "main", "theirs");
    scene.push("refs/heads/berths", "main", "theirs");
    scene.git(&scene.clone, "fetch -q");
    assert_eq!([scene.code_of("users"), scene.code_of("berths")], ["main", "theirs"]);
}
