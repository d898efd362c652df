//! What teams have in the store, from objects' names, sizes and ages. It needs no key.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::path::Path;
use serde::Serialize;

use crate::runs::{BRIEF, OUTCOME};

const MOST_OBJECTS: usize = 100_000;
const MOST_ROWS: usize = 25;

#[derive(Default, Serialize)]
pub(super) struct Survey {
    /// Both have the most recently written first.
    indexes: Vec<Stored>,
    runs: Vec<Stored>,
    index_count: usize,
    run_count: usize,
    is_partial: bool,
}

/// An index or a background run.
#[derive(Default, Serialize)]
struct Stored {
    team: String,
    key: String,
    id: String,
    bytes: u64,
    written_ms: i64,
    segments: u32,
    packs: u32,
    has_manifest: bool,
    started_ms: Option<i64>,
    has_ended: bool,
}

pub(super) async fn survey(
    store: &dyn ObjectStore,
    teams: Vec<String>,
) -> object_store::Result<Survey> {
    let (mut found, mut left) = (BTreeMap::<_, Stored>::new(), MOST_OBJECTS);
    for team in teams {
        let mut objects = store.list(Some(&Path::from(team.as_str()))).take(left);
        while let Some(object) = objects.try_next().await? {
            left -= 1;
            let (is_run, key, id, first) =
                match Vec::from_iter(object.location.as_ref().split('/'))[..] {
                    [_, key, "runs", id, first, ..] => (true, key, id, first),
                    [_, key, id, first, _] => (false, key, id, first),
                    _ => continue,
                };
            let (team, key, id) = (team.clone(), key.to_owned(), id.to_owned());
            let it = found.entry((is_run, team.clone(), key.clone(), id.clone()));
            let it = it.or_insert_with(|| Stored { team, key, id, ..Stored::default() });
            let written_ms = object.last_modified.timestamp_millis();
            (it.bytes, it.written_ms) = (it.bytes + object.size, it.written_ms.max(written_ms));
            match first {
                "segments" => it.segments += 1,
                "vectors" => it.packs += 1,
                "manifests" => it.has_manifest = true,
                BRIEF => it.started_ms = Some(written_ms),
                OUTCOME => it.has_ended = true,
                _ => {}
            }
        }
    }
    let mut survey = Survey { is_partial: left == 0, ..Survey::default() };
    for ((is_run, ..), stored) in found {
        if is_run { &mut survey.runs } else { &mut survey.indexes }.push(stored);
    }
    (survey.index_count, survey.run_count) = (survey.indexes.len(), survey.runs.len());
    for rows in [&mut survey.indexes, &mut survey.runs] {
        rows.sort_by_key(|it| std::cmp::Reverse(it.written_ms));
        rows.truncate(MOST_ROWS);
    }
    Ok(survey)
}
