//! A folder of tasks. `docs/evaluation.md` has the format.

use std::fs;
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use ibeam_runs::Git;
use ibeam_workspace::Workspace;
use serde::Deserialize;

const FILE: &str = "task.toml";
const REPO: &str = "repo";
const CHECK: &str = "check";
const SOLUTION: &str = "solution";

pub struct Suite {
    pub name: String,
    pub tasks: Vec<Arc<Task>>,
}

pub struct Task {
    pub name: String,
    /// Covers all that can change a result.
    pub(crate) fingerprint: String,
    pub(crate) terms: Terms,
    folder: PathBuf,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Terms {
    pub instruction: String,
    #[serde(default)]
    pub follow_ups: Vec<String>,
    pub check: String,
    #[serde(default)]
    pub expect: String,
    pub setup: Option<String>,
    #[serde(default = "ten_minutes")]
    pub timeout_s: NonZeroU32,
    #[serde(default)]
    pub tags: Vec<String>,
    repository: Option<Repository>,
    #[serde(default)]
    solution_deletes: Vec<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    url: String,
    commit: String,
}

fn ten_minutes() -> NonZeroU32 {
    const { NonZeroU32::new(600).unwrap() }
}

impl Suite {
    /// `only` has names and tags. With none, every task is taken. A single task is a suite too.
    pub fn load(folder: &Path, only: &[String]) -> anyhow::Result<Self> {
        let unreadable = || format!("cannot read the suite {}; name a folder", folder.display());
        let folder = folder.canonicalize().with_context(unreadable)?;
        let entries = folder.read_dir().with_context(unreadable)?.flatten().map(|it| it.path());
        let is_task = |it: &PathBuf| [FILE, REPO].iter().any(|part| it.join(part).exists());
        let mut folders = match folder.join(FILE).exists() {
            true => vec![folder.clone()],
            false => entries.filter(is_task).collect(),
        };
        folders.sort();
        let tasks = folders.into_iter().map(|folder| Task::load(folder).map(Arc::new));
        let mut tasks = tasks.collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(
            !tasks.is_empty(),
            "{} has no task; each is a folder with a {FILE}",
            folder.display()
        );
        let is_named =
            |task: &Task, word: &String| task.name == *word || task.terms.tags.contains(word);
        if let Some(word) = only.iter().find(|word| !tasks.iter().any(|it| is_named(it, word))) {
            bail!("no task has the name or tag {word:?}; correct --only");
        }
        tasks.retain(|task| only.is_empty() || only.iter().any(|word| is_named(task, word)));
        Ok(Self { name: name_of(&folder), tasks })
    }
}

impl Task {
    fn load(folder: PathBuf) -> anyhow::Result<Self> {
        let file = folder.join(FILE);
        let named = file.display();
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {named}"))?;
        let terms: Terms = toml::from_str(&text).with_context(|| format!("correct {named}"))?;
        let texts = [&terms.instruction, &terms.check].into_iter().chain(&terms.follow_ups);
        let blanks = texts.filter(|text| text.trim().is_empty()).count();
        ensure!(blanks == 0, "{named}: fill in its empty instruction, follow-up or check");
        let mut parts = terms.solution_deletes.iter().flat_map(|path| path.components());
        ensure!(
            parts.all(|part| matches!(part, Component::Normal(_))),
            "{named}: give `solution_deletes` paths inside the repository, with no `..`"
        );
        ensure!(
            terms.repository.is_some() || folder.join(REPO).is_dir(),
            "{named}: give it a {REPO}/ folder beside it, or a [repository]"
        );
        let fingerprint = fingerprint(&folder, &terms)
            .with_context(|| format!("cannot read the files of {}", folder.display()))?;
        Ok(Self { name: name_of(&folder), fingerprint, terms, folder })
    }

    /// Puts the files that the agent starts with in `root`, with no history.
    pub(crate) fn furnish(&self, root: &Path) -> anyhow::Result<()> {
        if let Some(Repository { url, commit }) = &self.terms.repository {
            let local = Some(self.folder.join(url)).filter(|it| it.exists());
            let url = local.map_or_else(|| url.clone(), |it| it.display().to_string());
            let plain = Git::plain(root);
            plain.text(&["init", "--quiet"])?;
            // With the user's settings, for their credentials.
            Git::users(root).text(&["fetch", "--quiet", "--depth=1", "--", &url, commit])?;
            plain.text(&["checkout", "--quiet", "FETCH_HEAD"])?;
            fs::remove_dir_all(root.join(".git"))?;
        }
        lay_over(&self.folder.join(REPO), root)
    }

    /// False if it has no solution.
    pub(crate) fn solve(&self, root: &Path) -> anyhow::Result<bool> {
        for path in &self.terms.solution_deletes {
            let failure = || format!("its solution cannot delete {}", path.display());
            fs::remove_file(root.join(path)).with_context(failure)?;
        }
        lay_over(&self.folder.join(SOLUTION), root)?;
        Ok(self.folder.join(SOLUTION).is_dir() || !self.terms.solution_deletes.is_empty())
    }

    pub(crate) fn check_folder(&self) -> Option<PathBuf> {
        self.folder.join(CHECK).canonicalize().ok()
    }

    /// What gives the answer away, should it lie among the system's files that commands see.
    pub(crate) fn secret_places(&self) -> Vec<PathBuf> {
        let history = Workspace::find_root(&self.folder).map(|root| root.join(".git"));
        let source = self.terms.repository.as_ref().map(|it| self.folder.join(&it.url));
        [self.folder.clone()].into_iter().chain(history).chain(source).collect()
    }
}

fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// With links, relative to `folder`, and in order. A folder that is absent has none.
fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|it| it.file_name() != ".git");
    let mut files = Vec::new();
    for entry in walk.sort_by_file_name(Ord::cmp).build().filter(|_| folder.exists()) {
        let entry = entry?;
        if entry.depth() > 0 && entry.file_type().is_some_and(|it| it.is_file() || it.is_symlink())
        {
            files.push(entry.path().strip_prefix(folder)?.to_owned());
        }
    }
    Ok(files)
}

fn lay_over(from: &Path, onto: &Path) -> anyhow::Result<()> {
    for file in files_in(from)? {
        let (source, target) = (from.join(&file), onto.join(&file));
        fs::create_dir_all(target.parent().unwrap_or(onto))?;
        // A link in its place must not be written through.
        let _ = fs::remove_file(&target);
        match source.read_link() {
            Ok(link) => std::os::unix::fs::symlink(link, target)?,
            Err(_) => {
                fs::copy(&source, &target)?;
                // A suite may be installed read-only.
                let mode = if is_executable(&source)? { 0o755 } else { 0o644 };
                fs::set_permissions(target, PermissionsExt::from_mode(mode))?;
            }
        }
    }
    Ok(())
}

fn is_executable(file: &Path) -> std::io::Result<bool> {
    Ok(file.symlink_metadata()?.permissions().mode() & 0o100 != 0)
}

fn fingerprint(folder: &Path, terms: &Terms) -> anyhow::Result<String> {
    let Terms { instruction, follow_ups, check, expect, setup, timeout_s, repository, .. } = terms;
    let source = repository.as_ref().map(|it| (&it.url, &it.commit));
    let terms = (instruction, follow_ups, check, expect, setup, timeout_s, source);
    let mut hasher = blake3::Hasher::new();
    hasher.update(&serde_json::to_vec(&terms)?);
    for part in [REPO, CHECK] {
        for file in files_in(&folder.join(part))? {
            let path = folder.join(part).join(&file);
            let link = path.read_link().map(|it| it.into_os_string().into_vec());
            let bytes = link.or_else(|_| fs::read(&path))?;
            hasher.update(part.as_bytes()).update(file.as_os_str().as_bytes());
            hasher
                .update(&[0, is_executable(&path)?.into()])
                .update(blake3::hash(&bytes).as_bytes());
        }
    }
    Ok(hasher.finalize().to_hex()[..16].to_owned())
}
