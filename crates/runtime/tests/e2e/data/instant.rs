//! Writers are paused for one instant, and resumed whatever happens.

use std::future::pending;

use runtime::data::{CopyEvent, CopyPlan, DataError};
use tokio::sync::Notify;

use super::scene::{NO_IMAGES, Scene, eventually, ways_to_copy};
use crate::stack::{BASE, docker};
use crate::test_engine::TestEngine;

/// Makes an image whose `cp` writes 1 MiB and then never ends.
const ENDLESS_CP: &str = r#"printf '%s\n' '#!/bin/sh' '[ "$1" = -a ] || exit 0' \
    'head -c 1M /dev/zero > /dev/null' 'sleep 600' > /usr/bin/cp"#;

#[tokio::test]
async fn two_volumes_are_copied_as_of_one_instant() {
    let scene = Scene::new().await;
    if !TestEngine::current().can_pause() {
        return scene.refuses_to_pause().await;
    }
    let a = scene.volume("a").await;
    let b = scene.volume("b").await;
    let writer = scene.service(&[&a, &b], "while :; do echo >> /0/log; echo >> /1/log; done");
    let exec = ["exec", &writer, "test", "-s", "/1/log"];
    eventually("the writer writes", || docker(&exec).is_ok()).await;

    for (method, images) in ["helper", "archive"].into_iter().zip(ways_to_copy()) {
        let a2 = scene.volume(&format!("a-{method}")).await;
        let b2 = scene.volume(&format!("b-{method}")).await;
        let plan = CopyPlan::new().copy(a.clone(), a2.clone()).copy(b.clone(), b2.clone());
        let plan = plan.pausing([&writer, &writer, &scene.name("gone")]);
        let (report, events) = scene.copy(images, &plan).await;

        assert!(!report.unwrap().paused_for.is_zero());
        assert!(
            matches!(&events[0], CopyEvent::Paused { containers, .. } if containers == &[&*writer])
        );
        assert!(events.contains(&CopyEvent::Resumed));
        assert_eq!(scene.state(&writer), "running");
        let lead = scene.sh(&[&a2, &b2], "echo $(($(wc -c < /0/log) - $(wc -c < /1/log)))");
        assert!(lead == "0" || lead == "1", "by {method}, one log leads by {lead}");
    }
    let health = ["inspect", "--format={{.State.Health.Status}}", &writer];
    eventually("it is healthy again", || docker(&health).unwrap() == "healthy").await;
}

#[tokio::test]
async fn a_failed_copy_resumes_only_what_it_paused() {
    let scene = Scene::new().await;
    if !TestEngine::current().can_pause() {
        return scene.refuses_to_pause().await;
    }
    let source = scene.volume("source").await;
    let writer = scene.service(&[&source], "cd /0; touch 1 2 3 4 5 6 7 8 9; sleep 600");
    let sleeper = scene.service(&[], "sleep 600");
    let exec = ["exec", &writer, "test", "-e", "/0/9"];
    eventually("the files are there", || docker(&exec).is_ok()).await;
    docker(&["pause", &sleeper]).unwrap();
    // It has room for the bytes but not for the files, so only the copy itself finds out.
    let target = scene.special_volume("target", &["type=tmpfs", "device=tmpfs", "o=nr_inodes=4"]);

    let plan = CopyPlan::new().copy(source, target).pausing([&writer, &sleeper]);
    for images in ways_to_copy() {
        let (outcome, events) = scene.copy(images, &plan).await;
        let error = outcome.unwrap_err();
        assert!(error.to_string().to_lowercase().contains("no space left"), "{error}");
        assert!(error.hint().is_some());
        assert_eq!(events.last(), Some(&CopyEvent::Resumed));
        assert_eq!([scene.state(&writer), scene.state(&sleeper)], ["running", "paused"]);
    }
}

#[tokio::test]
async fn a_copy_that_is_cut_short_leaves_nothing_paused_or_running() {
    let scene = Scene::new().await;
    if !TestEngine::current().can_pause() {
        return scene.refuses_to_pause().await;
    }
    let endless = scene.image("endless", ENDLESS_CP);
    let source = scene.volume("source").await;
    let target = scene.volume("target").await;
    let writer = scene.service(&[&source], "head -c 2M /dev/urandom > /0/x; touch /ok; sleep 600");
    eventually("the file is there", || docker(&["exec", &writer, "ls", "/ok"]).is_ok()).await;
    let plan = CopyPlan::new().copy(source, target).pausing([&writer]);
    let storage = scene.storage(&[&endless]);
    let under_way = Notify::new();
    let watch = |event| {
        if matches!(event, CopyEvent::Progress { copied: 1_000_000.., .. }) {
            under_way.notify_waiters();
        }
    };

    let cancelled = storage.copy(&plan, watch, under_way.notified()).await;
    assert!(matches!(cancelled, Err(DataError::Cancelled)), "{cancelled:?}");
    assert_eq!([scene.state(&writer), scene.helpers()], ["running", ""]);

    // Dropping the future closes its connections and does nothing more, just as a kill would.
    tokio::select! {
        outcome = storage.copy(&plan, watch, pending()) => panic!("it ended: {outcome:?}"),
        () = under_way.notified() => {}
    }
    eventually("the helper ends by itself", || scene.helpers().is_empty()).await;
    assert_eq!(scene.state(&writer), "paused");
    let recorded = [writer.clone(), scene.name("gone")];
    assert_eq!(scene.engine.resume(&recorded).await.unwrap(), [&*writer]);
    assert_eq!(scene.engine.resume(&recorded).await.unwrap(), [""; 0]);

    if !TestEngine::current().has_whole_archives() {
        return;
    }

    // The archive's containers have no process that could notice.
    let storage = scene.storage(NO_IMAGES);
    tokio::select! {
        biased;
        () = under_way.notified() => {}
        outcome = storage.copy(&plan, |_| under_way.notify_waiters(), pending()) => panic!("it ended: {outcome:?}"),
    }
    assert_ne!(scene.helpers(), "");
    storage.remove_helpers().await.unwrap();
    scene.engine.resume(&recorded).await.unwrap();
    assert_eq!([scene.state(&writer), scene.helpers()], ["running", ""]);
}

#[tokio::test]
async fn a_writer_that_is_resumed_early_spoils_the_copy() {
    let scene = Scene::new().await;
    if !TestEngine::current().can_pause() {
        return scene.refuses_to_pause().await;
    }
    let writer = scene.service(&[], "sleep 600");
    let plan = CopyPlan::new().copy(scene.volume("a").await, scene.volume("b").await);
    let meddle = |event| {
        if matches!(event, CopyEvent::Paused { .. }) {
            docker(&["unpause", &writer]).unwrap();
        }
    };
    let outcome = scene.storage(&[BASE]).copy(&plan.pausing([&writer]), meddle, pending()).await;
    assert!(matches!(outcome, Err(DataError::Disturbed { .. })), "{outcome:?}");
}
