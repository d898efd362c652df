use std::sync::Arc;

use ibeam_host::hub::Hub;
use ibeam_index::{Embedder, Indexes, open_store};
use ibeam_protocol::index::Ids;
use ibeam_protocol::keys::RootKey;
use url::Url;

use crate::support::*;

/// Two replicas sync and embed at once, each on a task of its own, and a third reads the result.
async fn check_shared_store(url: &Url) {
    let unused = Disk::new();
    let embedder = Embedder::new(Hub::from_env().unwrap(), MODEL.into());
    let key = RootKey::generate().unwrap().repository(b"repository").index;
    let replica = || {
        let store = open_store(Some(url), &unused.store()).unwrap();
        let indexes = Arc::new(Indexes::new(store, embedder.clone()));
        Client { indexes, team: "équipe un", key: key.clone() }
    };
    let writers = ["alpha", "beta"].map(|word| {
        let client = replica();
        tokio::spawn(async move {
            let source = file(&[word]);
            let root = client.sync(&[&source]).await;
            client.embed(digests(&[&source])).await.unwrap();
            (word, source, root)
        })
    });
    for (word, source, root) in futures::future::try_join_all(writers).await.unwrap() {
        let reader = replica();
        let read = async move {
            assert_eq!(reader.lacking(&[&source], &[&root]).await, Ok(Ids::default()));
            assert_eq!(reader.coverage(&root).await.unwrap().unembedded, []);
            assert_eq!(reader.find(&root, word).await, [at(&source, 1)]);
        };
        tokio::spawn(read).await.unwrap();
    }
}

#[tokio::test]
async fn replicas_share_a_folder() {
    check_shared_store(&Url::from_file_path(Disk::new().scratch()).unwrap()).await;
}

#[test]
fn a_file_url_replaces_the_default_folder() {
    let disk = Disk::new();
    let chosen = disk.scratch().join("with space/índex");
    open_store(Some(&Url::from_file_path(&chosen).unwrap()), &disk.store()).unwrap();
    assert!(chosen.is_dir() && !disk.store().exists());
}

#[test]
fn storage_that_cannot_be_used_says_what_can() {
    let disk = Disk::new();
    for url in ["ftp://host/path", "file://host/path", "s3:///prefix"] {
        let error = open_store(Some(&url.parse().unwrap()), &disk.store()).unwrap_err().to_string();
        assert!(error.contains("s3://bucket/prefix") || error.contains("file:///"), "{error}");
    }
    std::fs::write(disk.store(), b"").unwrap();
    assert!(open_store(None, &disk.store()).unwrap_err().to_string().contains("writable folder"));
}
