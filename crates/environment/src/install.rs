//! Runs a recipe's install, with the network, on a copy of the project.

mod copy;
mod harvest;

use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use ibeam_shell::{Ending, Shell, Source};

use self::copy::Replica;
use crate::outfit::{self, HOME, PROJECT, TOOLS, VENV};
use crate::recipe::{Command, Step};
use crate::{Build, BuildError, cache, running, trees};

/// For each command.
const LIMIT: Duration = Duration::from_secs(30 * 60);
/// The checkout's own, which the copy's git borrows.
const OBJECTS: &str = "/run/environment/objects";
/// Downloads and logs: large, of no more use, and likely to name a private registry.
const TIDY: &str = "cd && rm -rf .cache/pip .cache/uv .npm/_cacache .npm/_logs";

/// The folder of a cache's entry, still in the scratch folder.
pub(crate) struct Draft {
    pub folder: PathBuf,
    /// If not, it serves only this checkout.
    pub may_be_kept: bool,
}

pub(crate) fn run(build: &Build<'_>) -> Result<Draft, BuildError> {
    let bench = trees::new_folder(&build.folder, "install-")?;
    let draft = trees::new_folder(&build.folder, "draft-")?;
    let result = run_in(build, &bench, &draft);
    let _ = trees::remove_tree(&bench);
    if result.is_err() {
        let _ = trees::remove_tree(&draft);
    }
    Ok(Draft { may_be_kept: result?, folder: draft })
}

fn run_in(build: &Build<'_>, bench: &Path, draft: &Path) -> Result<bool, BuildError> {
    let replica = Replica::make(build, bench.join("project")).context("cannot copy the project")?;
    let shell = open_shell(build, &replica.root, bench, draft)?;
    let replica = RefCell::new(replica);
    let is_cancelled = || {
        replica.borrow_mut().note_opened();
        (build.is_cancelled)()
    };
    let mut notices = Vec::new();
    for step in &build.recipe.install {
        step.commands.iter().for_each(|it| (build.tell)(&format!("Installing: {}", it.name)));
        match run_step(&shell, step, &is_cancelled) {
            Err(BuildError::Failed { command, output }) if !step.is_needed => {
                notices.push(format!(
                    "The install went on without `{command}`, which failed: {}",
                    running::gist(&output)
                ))
            }
            result => result?,
        }
    }
    let tidy = Step { commands: vec![Command::plain(TIDY)], is_needed: false };
    if let Err(BuildError::Cancelled) = run_step(&shell, &tidy, &is_cancelled) {
        return Err(BuildError::Cancelled);
    }
    // Nothing may change the files while they are looked through.
    shell.close_telling(build.tell);
    // What failed may work next time.
    let is_whole = notices.is_empty();
    let is_clean = harvest::gather(build, replica.into_inner(), draft, notices)
        .context("cannot keep what was installed")?;
    Ok(is_whole && is_clean)
}

/// Its commands run at once, and the first to have failed is reported.
fn run_step(shell: &Shell, step: &Step, is_cancelled: &dyn Fn() -> bool) -> Result<(), BuildError> {
    let launch =
        |it: &Command| shell.launch(&format!("cd {PROJECT}; {}", it.text), true, Some(LIMIT));
    let tasks = step.commands.iter().map(launch).collect::<anyhow::Result<Vec<_>>>()?;
    for (command, task) in step.commands.iter().zip(&tasks) {
        let ending = running::wait(task, is_cancelled).ok_or(BuildError::Cancelled)?;
        if ending != Ending::Exited(0) {
            let output = running::account(task, ending);
            return Err(BuildError::Failed { command: command.name.clone(), output });
        }
    }
    Ok(())
}

fn open_shell(build: &Build<'_>, copy: &Path, bench: &Path, draft: &Path) -> anyhow::Result<Shell> {
    let (site, home, tools) = (build.site, draft.join(cache::HOME), bench.join("tools"));
    outfit::furnish(&home, &build.machine).context("cannot make a home folder")?;
    fs::create_dir(&tools)?;
    for (name, text) in &build.recipe.tools {
        fs::write(tools.join(name), text)?;
        fs::set_permissions(tools.join(name), fs::Permissions::from_mode(0o755))?;
    }
    let mut outfit = outfit::common(build, build.recipe.has_venv.then_some(VENV))?;
    outfit.variables.entry("PATH".into()).and_modify(|path| *path = format!("{TOOLS}:{path}"));
    outfit.places.extend([
        (PROJECT.into(), Source::Folder(copy.to_owned())),
        (HOME.into(), Source::Folder(home)),
        (TOOLS.into(), Source::ReadOnly(tools)),
        (OBJECTS.into(), Source::ReadOnly(build.project.root.join(".git/objects"))),
    ]);
    Shell::outfitted(site.workspace, site.home, site.state, outfit)
}
