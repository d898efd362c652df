//! One suggestion for a file on disk, with no editor.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use ibeam_workspace::{Withheld, language_of};

use super::buffer::locate;
use super::link::{CONNECTING, Model};
use super::{Health, Tab};
use crate::{Event, Frontend, Project, ServerAddress};

/// The text to insert at a place, which is empty if there is none. Lines and characters count from 1.
pub async fn complete_file(
    project: Project,
    server: ServerAddress,
    path: &Path,
    (line, column): (usize, usize),
    frontend: &dyn Frontend,
) -> anyhow::Result<String> {
    let policy = project.workspace.policy();
    let name = path.strip_prefix(project.root()).unwrap_or(path);
    let source = match locate(&policy, name).and_then(|file| policy.read(&file)) {
        Ok(source) => source,
        Err(Withheld::Hidden { path, reason }) => {
            frontend.show(Event::Notice(&format!("No suggestions in {path}: {reason}.")));
            return Ok(String::new());
        }
        Err(refusal) => return Err(explain(refusal)),
    };
    let text = String::from_utf8_lossy(source.bytes()).into_owned();
    let cursor = offset_of(&text, line, column)?;

    let tab = Tab::start(project, server.clone());
    let model = tab.wait_until_ready(frontend).await?;
    if let Some(choice) = &model.abilities.model {
        frontend.show(Event::Model { choice, server: server.shared_host() });
    }
    tab.hold(path, language_of(&name.to_string_lossy()), text);
    if let Some(snapshot) = tab.snapshot(path, true) {
        tab.fetch_related(&model, &snapshot, cursor).await;
    }
    let answer = tab.suggest(path, cursor, true).await;
    tab.state.lock().resting = None;
    Ok(answer?.map_or_else(String::new, |(offer, place)| {
        offer.text[..offer.insertable].replace('\n', place.line_ending)
    }))
}

impl Tab {
    async fn wait_until_ready(&self, frontend: &dyn Frontend) -> anyhow::Result<Arc<Model>> {
        let mut health = self.health();
        loop {
            let now = health.borrow_and_update().clone();
            match now {
                Health::Ready { .. } => return self.link.model().context("the model has gone"),
                Health::Down { cause } => bail!(cause),
                Health::Starting { label, .. } if label == CONNECTING => {}
                Health::Starting { label, total: 0, .. } => frontend.show(Event::Notice(&label)),
                Health::Starting { label, done, total } => {
                    frontend.show(Event::Progress { label: &label, done, total, in_bytes: true });
                }
            }
            health.changed().await?;
        }
    }
}

fn offset_of(text: &str, line: usize, column: usize) -> anyhow::Result<usize> {
    let body = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut lines = body.split('\n');
    let count = lines.clone().count();
    ensure!((1..=count).contains(&line), "there is no line {line}; give one from 1 to {count}");
    let above: usize = lines.by_ref().take(line - 1).map(|it| it.len() + 1).sum();
    let own = lines.next().unwrap_or_default().trim_end_matches('\r');
    let columns = own.char_indices().map(|(at, _)| at).chain([own.len()]);
    let count = columns.clone().count();
    let within = column.checked_sub(1).and_then(|index| columns.clone().nth(index));
    let within = within.with_context(|| {
        format!("line {line} has no column {column}; give one from 1 to {count}")
    })?;
    Ok(text.len() - body.len() + above + within)
}

/// The policy's own advice is meant for a model.
fn explain(refusal: Withheld) -> anyhow::Error {
    match refusal {
        Withheld::Outside { path } => {
            anyhow!("{path} is outside the workspace; name its own with -C DIR")
        }
        Withheld::Missing { path } => anyhow!("{path} does not exist; check the path"),
        Withheld::Folder { path } | Withheld::NotAFile { path } | Withheld::Binary { path } => {
            anyhow!("{path} is not a text file; name one that is")
        }
        Withheld::TooLarge { path } => anyhow!("{path} is over the limit of 16 MiB"),
        Withheld::Unreadable { path, cause } => anyhow!("{path} can't be opened: {cause}"),
        other => other.into(),
    }
}
