use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use ibeam_index::IndexError;
use ibeam_protocol::index::{Ids, Node};

use crate::support::*;

#[tokio::test]
async fn only_what_is_new_is_lacking_or_stored() {
    let disk = Disk::new();
    let client = disk.replica();
    let (old, new) = (file(&["alpha"]), file(&["beta"]));
    let first = client.sync(&[&old]).await;
    let second = node(&[&first], &[&new]);
    assert_eq!(
        client.lacking(&[&old, &new], &[&first, &second]).await,
        Ok(ids(&[&new], &[&second]))
    );

    let before = files_under(&disk.store());
    client.sync(&[&old]).await;
    disk.replica().sync(&[&old]).await;
    assert_eq!(files_under(&disk.store()), before);
}

#[tokio::test]
async fn a_search_sees_its_own_snapshot_alone() {
    let disk = Disk::new();
    let client = disk.replica();
    let (shared, ours, theirs) =
        (file(&["common"]), file(&["retry ours"]), file(&["retry theirs"]));
    let main = client.sync(&[&shared, &ours]).await;
    assert_eq!(client.find(&main, "retry").await, [at(&ours, 1)]);
    let branch = client.sync(&[&shared, &theirs]).await;

    for client in [client, disk.replica()] {
        assert_eq!(client.find(&main, "retry").await, [at(&ours, 1)]);
        assert_eq!(client.find(&branch, "retry").await, [at(&theirs, 1)]);
        assert_eq!(client.find(&branch, "common").await, [at(&shared, 1)]);
        assert_eq!(client.find(&Node::default(), "retry").await.len(), 2);
        assert_eq!(
            client.search(&node(&[], &[&ours]), "retry").await,
            Err(IndexError::SnapshotGone)
        );
    }
}

#[tokio::test]
async fn an_empty_workspace_is_a_snapshot() {
    let disk = Disk::new();
    let client = disk.replica();
    assert_eq!(client.find(&Node::default(), "anything").await, []);
    let root = client.sync(&[]).await;
    assert_eq!(client.find(&root, "anything").await, []);
    assert_eq!(client.coverage(&root).await.unwrap().chunks, 0);
}

#[tokio::test]
async fn nodes_that_dangle_or_form_a_cycle_store_nothing() {
    let disk = Disk::new();
    let client = disk.replica();
    let (sent, unsent) = (file(&["alpha"]), file(&["beta"]));
    let child = node(&[], &[&sent]);
    let parent = node(&[&child], &[]);
    let cyclic_child = Node { nodes: vec![parent.id.clone()], ..child.clone() };
    let own_child = Node { nodes: vec![child.id.clone()], ..child.clone() };
    let cases: [&[&Node]; 4] =
        [&[&node(&[], &[&unsent])], &[&parent, &child], &[&cyclic_child, &parent], &[&own_child]];
    for nodes in cases {
        assert_eq!(client.upload(&[&sent], nodes).await, Err(IndexError::Dangling));
    }
    assert_eq!(files_under(&disk.store()).len(), 0);
}

#[tokio::test]
async fn a_deep_tree_of_shared_folders_counts_each_file_once() {
    let disk = Disk::new();
    let client = disk.replica();
    let leaf = file(&["alpha", "beta"]);
    let mut nodes = vec![node(&[], &[&leaf, &leaf])];
    for depth in 0..20_000_u128 {
        let below = nodes.last().unwrap().id.clone();
        nodes.push(Node { id: depth.to_le_bytes().into(), nodes: vec![below; 2], files: vec![] });
    }
    client.upload(&[&leaf], &nodes.iter().collect::<Vec<_>>()).await.unwrap();
    assert_eq!(client.coverage(nodes.last().unwrap()).await.unwrap().chunks, 2);
}

#[tokio::test]
async fn a_large_upload_is_several_segments_and_one_commit() {
    let disk = Disk::new();
    let padding = " ".repeat(4 << 20);
    let (first, second) = (file(&["alpha", &padding]), file(&["beta"]));
    let root = disk.replica().sync(&[&first, &second]).await;
    assert_eq!((disk.objects("segments").len(), disk.objects("manifests").len()), (2, 1));
    assert_eq!(disk.replica().find(&root, "beta").await, [at(&second, 1)]);
}

#[tokio::test]
async fn racing_replicas_all_land_and_see_each_other() {
    let disk = Disk::new();
    let replicas = [disk.replica(), disk.replica()];
    let shared = file(&["word shared"]);
    let files: Vec<_> = (0..12).map(|number| file(&[&format!("word only{number}")])).collect();
    let writers = files.iter().zip(replicas.iter().cycle());
    let roots =
        join_all(writers.map(async |(own, replica)| replica.sync(&[own, &shared]).await)).await;

    let roots: Vec<_> = roots.iter().collect();
    let everything = node(&roots, &[]);
    replicas[0].upload(&[], &[&everything]).await.unwrap();
    // Copies of the shared file must not change any score.
    let calm = Disk::new();
    let calm = calm.replica();
    let root = calm.sync(&files.iter().chain([&shared]).collect::<Vec<_>>()).await;
    let expected = calm.search(&root, "word shared only3").await;
    for replica in replicas.into_iter().chain([disk.replica()]) {
        assert_eq!(replica.lacking(&[&shared], &roots).await, Ok(Ids::default()));
        assert_eq!(replica.search(&everything, "word shared only3").await, expected);
    }
}

#[tokio::test]
async fn an_upload_dropped_at_any_step_can_be_repeated() {
    let disk = Disk::new();
    let client = disk.replica();
    for steps in 1.. {
        let source = file(&[&format!("step{steps}")]);
        let root = node(&[], &[&source]);
        let (files, nodes) = ([&source], [&root]);
        let mut upload = client.upload(&files, &nodes).boxed();
        let mut polls = 0..steps;
        let finished = std::future::poll_fn(|context| match upload.poll_unpin(context) {
            std::task::Poll::Pending if polls.next().is_none() => std::task::Poll::Ready(false),
            poll => poll.map(|result| result.map(|()| true).unwrap()),
        })
        .await;
        drop(upload);

        client.sync(&files).await;
        for replica in [&client, &disk.replica()] {
            assert_eq!(replica.find(&root, &format!("step{steps}")).await, [at(&source, 1)]);
        }
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn an_idle_repository_leaves_memory() {
    let disk = Disk::new();
    let client = disk.replica();
    let source = file(&["alpha"]);
    let root = client.sync(&[&source]).await;
    std::fs::remove_dir_all(disk.store().join(TEAM)).unwrap();

    client.indexes.forget_idle(Duration::from_secs(3600));
    assert_eq!(client.find(&root, "alpha").await, [at(&source, 1)]);
    client.indexes.forget_idle(Duration::ZERO);
    assert_eq!(client.search(&root, "alpha").await, Err(IndexError::SnapshotGone));
}

#[tokio::test]
async fn after_random_edits_a_word_finds_exactly_the_chunks_that_hold_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let disk = Disk::new();
    let replicas = [disk.replica(), disk.replica()];
    let mut files = Vec::new();
    for _ in 0..15 {
        files.retain(|_| random.u8(..5) > 0);
        for _ in 0..random.usize(..4) {
            // Enough chunks, at times, for distances that need more than one byte.
            let count = random.choice([0, 3, 300]).unwrap();
            let mut word = || format!("w{} ", random.u8(..200));
            let texts: Vec<_> = (0..count).map(|_| word() + &word()).collect();
            files.push(file(&texts.iter().map(String::as_str).collect::<Vec<_>>()));
        }
        let root = replicas[random.usize(..2)].sync(&files.iter().collect::<Vec<_>>()).await;

        let word = format!("w{} ", random.u8(..200));
        let mut expected = Vec::new();
        for file in &files {
            let holders = file.chunks.iter().filter(|chunk| chunk.text.contains(&word));
            expected.extend(holders.map(|chunk| at(file, chunk.start_line)));
        }
        expected.sort();
        for replica in &replicas {
            let mut request = replica.query(&root, &word);
            request.limit = 10_000;
            let mut found = places(&replica.send(request).await.unwrap());
            found.sort();
            assert_eq!(found, expected);
        }
    }
}
