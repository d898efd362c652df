//! `dataset`.

use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use ibeam_dataset::{Kind, Range};
use ibeam_host::files::{Staged, write_error};

use super::{Invocation, count};

#[derive(Args)]
pub struct DatasetOptions {
    /// A new file of JSON lines. It will hold source code
    file: PathBuf,
    /// Export only these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kind())]
    only: Vec<Kind>,
    /// Take examples from just one source
    #[arg(long, value_name = "SOURCE")]
    from: Option<Source>,
    /// How many of the latest commits to read
    #[arg(long, value_name = "N", default_value_t = 2000)]
    commits: u32,
    /// Read only the commits whose author matches
    #[arg(long, value_name = "PATTERN")]
    author: Option<String>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Source {
    Conversations,
    History,
}

impl Invocation {
    pub(super) fn dataset(&self, options: DatasetOptions) -> anyhow::Result<()> {
        let (project, path) = (self.project()?, self.folder.join(&options.file));
        ensure!(!path.exists(), "{} exists; delete it, or name another file", path.display());
        let (mut examples, withheld) = match options.from {
            Some(Source::History) => Default::default(),
            _ => ibeam_dataset::from_conversations(&project),
        };
        let workspace = project.workspace();
        if options.from.map_or(workspace.is_git(), |from| from == Source::History) {
            let range = Range { commits: options.commits, author: options.author };
            let prompts = ibeam_server::prompts(&self.home)?;
            examples.extend(ibeam_dataset::from_history(workspace, &prompts, &range)?);
        }
        examples.retain(|it| options.only.is_empty() || options.only.contains(&it.kind));
        if withheld > 0 {
            let conversations = count(withheld as u64, "conversation");
            self.terminal
                .remark(&format!("Left out {conversations} with a hidden or ignored file."));
        }
        ensure!(
            !examples.is_empty(),
            "there is no example here yet; they come from finished conversations, and from commits \
             after the first"
        );

        let mut lines = Vec::new();
        for example in &examples {
            serde_json::to_writer(&mut lines, example)?;
            lines.push(b'\n');
        }
        let written = Staged::new(&path, &lines, 0o600).and_then(Staged::create);
        written.map_err(|error| write_error(&path, &error))?;
        let counts = Kind::ALL
            .map(|kind| (kind.name(), examples.iter().filter(|it| it.kind == kind).count()));
        if options.json {
            self.terminal.print_json(&counts.into_iter().collect());
        } else {
            let counts = counts.map(|(name, count)| format!("{count} {name}")).join(", ");
            self.terminal.print(&format!("{}: {counts}.", options.file.display()));
            self.terminal.remark("It holds your code in the clear, as will a model trained on it.");
        }
        Ok(())
    }
}

fn kind() -> impl TypedValueParser<Value = Kind> {
    let named =
        |name: String| Kind::ALL.into_iter().find(|it| it.name() == name).ok_or("no such kind");
    PossibleValuesParser::new(Kind::ALL.map(Kind::name)).try_map(named)
}
