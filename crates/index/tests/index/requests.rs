use ibeam_index::{IndexError, limits};
use ibeam_protocol::index::{Digest, File, SearchRequest};

use crate::support::*;

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, IndexError>, cause: &str) {
    assert!(
        matches!(&result, Err(IndexError::Invalid(text)) if text.contains(cause)),
        "{result:?}"
    );
}

#[tokio::test]
async fn malformed_and_oversized_requests_are_refused() {
    let disk = Disk::new();
    let client = disk.replica();
    let root = node(&[], &[]);
    let query = client.query(&root, "alpha");
    let too_many = vec![root.id.clone(); limits::MATCHES + 1];
    for (request, cause) in [
        (SearchRequest { key: vec![1; 5], ..query.clone() }, "key"),
        (SearchRequest { snapshot: vec![1; 5], ..query.clone() }, "16 bytes, not 5"),
        (SearchRequest { limit: u32::MAX, ..query.clone() }, "at most 10000"),
        (SearchRequest { path_matches: too_many, ..query.clone() }, "path matches"),
        (client.query(&root, &"a".repeat(limits::QUERY_BYTES + 1)), "bytes in the query"),
    ] {
        refused(client.send(request).await, cause);
    }
    refused(Client { team: "", ..client.clone() }.send(query).await, "team");

    let digest = Digest { id: root.id.clone(), text: "a".repeat(limits::DIGEST_BYTES + 1) };
    refused(client.embed(vec![digest]).await, "bytes in a digest");
    refused(client.embed(vec![Digest::default(); limits::DIGESTS_PER_CALL + 1]).await, "digests");

    let mut backwards = file(&["alpha"]);
    backwards.chunks[0].start_line = 2;
    refused(client.upload(&[&backwards], &[]).await, "from line 2 to line 1");
    refused(client.lacking(&[&File::default()], &[]).await, "16 bytes, not 0");
    assert_eq!(files_under(&disk.store()).len(), 0);
}
