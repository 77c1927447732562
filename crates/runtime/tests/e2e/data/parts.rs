//! A copy of a part leaves the rest alone.

use std::path::PathBuf;

use runtime::data::{CopyPlan, Filter, Part};

use super::scene::{Scene, ways_to_copy};

const FILL: &str = r#"
mkdir -p /0/all/in /0/mixed /1/old /1/mixed
for file in all/in/a "mixed/it's b" mixed/theirs.md own.md db; do echo new >"/0/$file"; done
for file in old/a mixed/old own.md; do echo old >/1/$file; done
for file in db db-wal code; do echo old >/2/$file; done
"#;

#[tokio::test]
async fn only_the_part_is_replaced_either_way() {
    let not_markdown = Filter::new(|paths| {
        let accepted = paths.iter().filter(|path| path.extension().is_none());
        Ok(accepted.map(PathBuf::from).collect())
    });
    for images in ways_to_copy() {
        let scene = Scene::new().await;
        let (source, uploads, code) =
            (scene.volume("source").await, scene.folder("uploads"), scene.folder("code"));
        scene.sh(&[&source, &uploads, &code], FILL);
        let plan = CopyPlan::new()
            .copy_part(source.clone(), uploads.clone(), Part::Filtered(not_markdown.clone()))
            .copy_part(source, code.clone(), Part::Named(vec!["db".into(), "db-wal".into()]));
        scene.copy(images, &plan).await.0.unwrap();
        assert_eq!(
            scene.sh(&[&uploads, &code], "grep -r . /0 /1 | sort"),
            "/0/all/in/a:new\n/0/db:new\n/0/mixed/it's b:new\n/0/own.md:old\n/1/code:old\n/1/db:new"
        );
    }
}

#[tokio::test]
async fn holes_that_would_be_filled_count_towards_the_space() {
    let scene = Scene::new().await;
    let busybox = scene.image("busybox", "ln -sf busybox /usr/bin/cp");
    let source = scene.volume("source").await;
    scene.sh(&[&source], "truncate -s 300M /0/sparse");
    let small = scene.special_volume("small", &["type=tmpfs", "device=tmpfs", "o=size=8m"]);
    let refusal = scene.storage(&[&busybox]).check(&CopyPlan::new().copy(source, small)).await;
    assert!(refusal.unwrap_err().to_string().contains("315 MB are needed"));
}
