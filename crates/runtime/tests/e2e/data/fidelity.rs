//! A copy equals its source.

use runtime::data::{CopyEvent, CopyPlan, DataError, Location, Method};

use super::scene::{NO_IMAGES, Scene, ways_to_copy};
use crate::stack::{BASE, docker};
use crate::test_engine::TestEngine;

/// Fills /0 and /1 with all that a naive copy would lose, and /2 with something to replace.
const FILL: &str = r#"
for top in /0 /1; do
    cd $top
    mkdir -p private/empty sticky
    head -c 300000 /dev/urandom > private/table
    echo hidden > '.a "b" é'
    echo long > $(printf %0200d 0)
    ln private/table hard
    ln -s private/table relative
    ln -s /etc/passwd absolute
    ln -s ../../nowhere dangling
    mkfifo pipe
    truncate -s 16M sparse
    chown -R 999:998 private
    chown -h 5000000:7 relative
    chmod 700 private; chmod 600 hard; chmod 1777 sticky; chmod 4755 sparse
    chown 70:71 .; chmod 2750 .
    find . ! -type l -exec touch -d @1500000000 {} +
done
mkdir /2/old; echo old > /2/old/file; echo old > /2/..old; ln -s /0 /2/link; chown -R 9:9 /2
"#;

/// Describes each of /0, /1 and so on, with a blank line after each.
const DESCRIBE: &str = r#"
for top in /[0-9]; do
    cd $top
    { find . -exec stat -c '%N %F %u:%g %a' {} +
      find . ! -type l -exec stat -c '%n %Y' {} +
      find . -type f -exec stat -c '%n %s bytes, %h links' {} + -exec md5sum {} +
    } | sort
    echo
done
"#;

/// Copies a volume to a folder and to a volume, and a folder to a volume. Returns the method and
/// the KiB that the sparse file takes.
async fn check(scene: &Scene, images: &[&str]) -> (Method, u64) {
    let volume = scene.volume("source").await;
    let folder = scene.folder("source");
    let targets = [scene.folder("target"), scene.volume("a").await, scene.volume("b").await];
    // A rootless engine has only 65536 ids.
    let fill = FILL
        .replace("5000000", if TestEngine::current().is_rootless() { "50000" } else { "5000000" });
    let before = scene.sh(&[&volume, &folder, &targets[0]], &format!("{fill}{DESCRIBE}"));
    let before: Vec<_> = before.split("\n\n").collect();
    assert!(before[0].contains("'.' directory 70:71 2750"), "{}", before[0]);

    let plan = CopyPlan::new()
        .copy(volume.clone(), targets[0].clone())
        .copy(volume.clone(), targets[1].clone())
        .copy(folder.clone(), targets[2].clone());
    let (report, events) = scene.copy(images, &plan).await;
    let report = report.unwrap();
    assert!(report.bytes > 900_000 && report.paused_for.is_zero(), "{report:?}");
    assert!(
        matches!(events[..], [CopyEvent::Progress { copied: 0, .. }, .., CopyEvent::Progress { copied, total, .. }]
            if copied == report.bytes && total == Some(copied)),
        "{events:?}"
    );

    let all = [&volume, &folder, &targets[0], &targets[1], &targets[2]];
    let after = scene.sh(&all, &format!("{DESCRIBE} du -k /3/sparse | cut -f1"));
    let after: Vec<_> = after.split("\n\n").collect();
    assert_eq!(after[..5], [before[0], before[1], before[0], before[0], before[1]]);
    (report.method, after[5].parse().unwrap())
}

#[tokio::test]
async fn gnu_cp_is_preferred_and_keeps_everything() {
    let scene = Scene::new().await;
    let no_shell = scene.image("no-shell", "rm /usr/bin/sh");
    let busybox = scene.image("busybox", "ln -sf busybox /usr/bin/cp");
    let (method, sparse) = check(&scene, &[&scene.name("absent"), &no_shell, &busybox, BASE]).await;
    assert!(matches!(method, Method::Helper { image, .. } if image == BASE));
    assert!(sparse < 1024, "the holes were filled: {sparse} KiB");
}

#[tokio::test]
async fn busybox_keeps_owners_modes_times_and_links() {
    let scene = Scene::new().await;
    let tools = "cd /usr/bin; for tool in cp df du rm tail sh; do ln -sf busybox $tool; done";
    let (method, _) = check(&scene, &[&scene.image("busybox", tools)]).await;
    assert!(matches!(method, Method::Helper { .. }));
}

#[tokio::test]
async fn the_archive_keeps_owners_modes_times_and_links() {
    let scene = Scene::new().await;
    if TestEngine::current().has_whole_archives() {
        return assert_eq!(check(&scene, NO_IMAGES).await.0, Method::Archive);
    }
    let plan = CopyPlan::new().copy(scene.folder("source"), scene.volume("target").await);
    let refusal = scene.copy(NO_IMAGES, &plan).await.0.unwrap_err();
    assert!(refusal.to_string().contains("lack"), "{refusal}");
}

#[tokio::test]
async fn data_is_measured_and_emptied_either_way() {
    let scene = Scene::new().await;
    let places = [scene.volume("v").await, scene.folder("f"), scene.volume("empty").await];
    let [volume, folder, empty] = &places;
    let fill = "for top in /0 /1; do head -c 1M /dev/urandom > $top/.x; chown 7:8 $top; done";
    scene.sh(&[volume, folder], fill);
    let with_shell = scene.storage(&[BASE]);
    let without = scene.storage(NO_IMAGES);

    for images in ways_to_copy() {
        let sizes = scene.storage(images).measure(&places).await.unwrap();
        assert_eq!(Vec::from_iter(sizes.iter().map(|bytes| bytes >> 19)), [2, 2, 0]);
    }
    assert!(with_shell.free_space().await.unwrap().unwrap() > 1 << 20);
    assert_eq!(without.free_space().await.unwrap(), None);

    if TestEngine::current().has_whole_archives() {
        let refusal = without.empty(&[folder.clone(), volume.clone()]).await.unwrap_err();
        assert!(matches!(refusal, DataError::NeedsShell(location) if location == *volume));
        assert!(matches!(folder, Location::Folder(path) if path.join(".x").exists()));
        without.empty(&[folder.clone(), empty.clone()]).await.unwrap();
        with_shell.empty(&places[..1]).await.unwrap();
    } else {
        with_shell.empty(&places).await.unwrap();
    }
    let left = scene.sh(&[volume, folder], "find /0 /1 -exec stat -c '%n %u:%g' {} +");
    assert_eq!(left, "/0 7:8\n/1 7:8");
    assert_eq!(scene.helpers(), "");
}

#[tokio::test]
async fn an_anonymous_source_outlives_the_helpers() {
    let scene = Scene::new().await;
    let label = format!("--label=runtime-test={}", scene.labels.get("runtime-test").unwrap());
    let name = docker(&["volume", "create", &label]).unwrap();
    let plan = CopyPlan::new().copy(Location::volume(&name), scene.volume("target").await);
    for images in ways_to_copy() {
        scene.copy(images, &plan).await.0.unwrap();
        docker(&["volume", "inspect", &name]).unwrap();
    }
}
