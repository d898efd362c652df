//! What git is told inside the sandbox: who the user is, and to leave stand-ins alone.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ibeam_workspace::{Policy, git};

use crate::environment::holds_secret;
use crate::guard::{Plan, attributes};

/// Beginnings of the user's own settings that are carried over. Those for credentials, hosts and
/// signing are not, as the keys that they need aren't there.
#[rustfmt::skip]
const CARRIED: &[&str] = &[
    "user.name", "user.email", "author.", "committer.", "init.defaultbranch", "core.autocrlf",
    "core.eol", "core.safecrlf", "core.quotepath", "core.whitespace", "core.hookspath", "alias.",
    "diff.", "merge.", "pull.", "rebase.", "rerere.", "status.", "log.", "filter.", "safe.", "i18n.",
];

/// A stand-in has its file's size and time, which is all that git then compares. Should git read
/// one all the same, the filter gives it what its index already has.
const FOR_STAND_INS: [(&str, &str); 5] = [
    ("core.checkStat", "minimal"),
    ("core.trustctime", "false"),
    ("filter.ibeam.clean", CLEAN),
    ("filter.ibeam.smudge", "cat"),
    ("filter.ibeam.required", "true"),
];

/// Linked worktrees share one `info/attributes`, so a file may come here that is hidden only in
/// another. That is refused, as is one that the index lacks.
const CLEAN: &str = "git check-attr ibeam-stand-in -- %f | grep -q ': set$' \
    && git cat-file blob :0:%f 2>/dev/null \
    || { printf \"ibeam: %%s is withheld, so git cannot add it here. Leave it out, as in: \
    git add -A -- . ':(top,exclude)%%s'\\n\" %f %f >&2; exit 1; }";

/// Git would otherwise go on to convert what the filter gives it.
const FILTERED: &str = "filter=ibeam -text -ident !working-tree-encoding";

/// Whatever the repository says: there is no key to sign with, and other worktrees are read-only.
const OVERRIDES: [(&str, &str); 5] = [
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("gc.reflogExpire", "never"),
    ("gc.reflogExpireUnreachable", "never"),
    ("gc.worktreePruneExpire", "never"),
];

#[derive(Clone, Default)]
pub(super) struct UserGit {
    settings: Vec<(String, String)>,
    ignored: String,
    attributes: String,
    pub hooks: Option<PathBuf>,
}

impl UserGit {
    /// As they are for the repository at `root`, since an include may depend on that.
    pub fn read(root: &Path) -> Self {
        let mut settings = git::settings(root, &["--global", "--includes"]).unwrap_or_default();
        let named = |wanted: &str| {
            let (_, value) = settings.iter().rfind(|(key, _)| key == wanted)?;
            Some(git::expand(root, value))
        };
        let usual = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let usual = usual.unwrap_or_else(|| git::expand(root, "~/.config")).join("git");
        let text = |key, name| {
            let bytes = std::fs::read(named(key).unwrap_or_else(|| usual.join(name)));
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned() + "\n"
        };
        let ignored = text("core.excludesfile", "ignore");
        let (attributes, hooks) =
            (text("core.attributesfile", "attributes"), named("core.hookspath"));
        settings.retain(|(key, _)| CARRIED.iter().any(|start| key.starts_with(start)));
        Self { settings, ignored, attributes, hooks }
    }

    /// For the private home folder.
    pub fn files(&self, home: &Path, policy: &Policy) -> [(PathBuf, String); 3] {
        let settings = self.settings.iter().filter(|(_, value)| !holds_secret(policy, value));
        let more =
            [("core.excludesFile", "~/.gitignore"), ("core.attributesFile", "~/.gitattributes")];
        let settings = settings.map(|(key, value)| (&**key, &**value)).chain(more);
        [
            (home.join(".gitconfig"), render(settings)),
            (home.join(".gitignore"), self.ignored.clone()),
            (home.join(".gitattributes"), self.attributes.clone()),
        ]
    }

    /// The files, by name, that make each repository pass over its hidden paths. They will be in
    /// `folder`, and `git` is the one to include.
    pub fn for_stand_ins(
        &self,
        folder: &str,
        plan: &Plan,
        hidden: &BTreeMap<&Path, Vec<&Path>>,
    ) -> Vec<(String, Vec<u8>)> {
        let mut includes = render(OVERRIDES);
        let mut files = Vec::new();
        let mut foremost: BTreeMap<_, _> =
            plan.attributes.iter().map(|(path, (_, text))| (path, text.clone())).collect();
        for (number, work_tree) in plan.work_trees.iter().enumerate() {
            let to_come =
                || git::Folders { own: work_tree.join(".git"), common: work_tree.join(".git") };
            let repository = git::Folders::of(work_tree).unwrap_or_else(to_come);
            let shared = foremost.get_mut(&attributes::path_in(&repository));
            let paths = hidden.get(&**work_tree).map_or(&[][..], Vec::as_slice);
            if paths.is_empty() && shared.is_none() {
                continue;
            }
            let (mut ignored, mut attributes) = (self.ignored.clone(), self.attributes.clone());
            let mut filtered = String::from("\n");
            for path in paths.iter().filter_map(|path| path.strip_prefix(work_tree).ok()) {
                let pattern = literal_pattern(path);
                let _ = writeln!(ignored, "/{pattern}");
                for below in ["", "/**"] {
                    let _ = writeln!(filtered, "/{pattern}{below} {FILTERED}");
                    let _ = writeln!(attributes, "/{pattern}{below} ibeam-stand-in");
                }
            }
            attributes += &filtered;
            if let Some(shared) = shared {
                shared.extend(filtered.bytes());
            }
            let name = format!("git-{number}");
            let [ignore_file, attributes_file] =
                ["ignore", "attributes"].map(|kind| format!("{folder}/{name}.{kind}"));
            let named =
                [("core.excludesFile", &*ignore_file), ("core.attributesFile", &attributes_file)];
            let condition = format!("includeIf.gitdir:{}.path", literal_pattern(&repository.own));
            includes += &render([(&*condition, &*name)]);
            files.push((format!("{name}.ignore"), ignored));
            files.push((format!("{name}.attributes"), attributes));
            files.push((name, render(FOR_STAND_INS.into_iter().chain(named))));
        }
        files.push(("git".to_owned(), includes));
        let copies = foremost.into_values().enumerate();
        let copies = copies.map(|(index, text)| (attributes_name(index), text));
        files.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(copies).collect()
    }
}

/// Of the file that covers this one of [`Plan::attributes`].
pub(super) fn attributes_name(index: usize) -> String {
    format!("info-{index}.attributes")
}

/// Keys and values as a file of git's settings.
pub(crate) fn render<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let lines = settings.into_iter().filter_map(|(key, value)| {
        let (section, name) = key.rsplit_once('.')?;
        let heading = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quoted(subsection)),
            None => section.to_owned(),
        };
        Some(format!("[{heading}]\n\t{name} = \"{}\"\n", quoted(value)))
    });
    lines.collect()
}

fn literal_pattern(path: &Path) -> String {
    let mut pattern = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        for next in chunk.valid().chars() {
            match next {
                '*' | '?' | '[' | '\\' => pattern.extend(['\\', next]),
                _ if next.is_ascii_whitespace() => pattern += "[[:space:]]",
                _ => pattern.push(next),
            }
        }
        pattern += &"?".repeat(chunk.invalid().len());
    }
    pattern
}
