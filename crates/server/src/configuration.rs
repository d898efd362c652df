//! Settings and prompts as they are now, or as they last were when they were whole.
//!
//! The few small files are read at the start of each run, which is cheaper than watching them and
//! can't miss a change. The gateway's and Tab's requests are too many for that, and share one reading.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use ibeam_agent::{PromptError, Prompts};
use ibeam_host::home::Home;
use ibeam_host::settings::{Role, Settings};
use parking_lot::Mutex;

use crate::Server;

const SHARED_READING: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Current {
    pub(crate) settings: Settings,
    pub(crate) prompts: Arc<Prompts>,
    pub(crate) problems: Vec<String>,
}

type Templates = BTreeMap<String, String>;

/// The latest texts, and what was wrong with them. A runaway template must not run at each reading.
type Compiled = (Templates, Result<(), PromptError>);

pub(crate) struct Configuration {
    home: Home,
    /// Storage and the embedder are chosen once.
    at_start: Settings,
    good: Mutex<(Current, Compiled)>,
    shared_read_at: Mutex<Option<Instant>>,
}

impl Server {
    /// Takes in any change that is over half a second old.
    pub(crate) fn keep_up_with_settings(&self) {
        let read_at = &mut *self.configuration.shared_read_at.lock();
        if read_at.is_none_or(|read_at| read_at.elapsed() >= SHARED_READING) {
            self.reconfigure();
            *read_at = Some(Instant::now());
        }
    }
}

impl Configuration {
    /// With no good version to fall back on, a mistake is an error.
    pub(crate) fn load(home: &Home) -> anyhow::Result<Self> {
        let (settings, templates) = (home.settings()?, read_templates(home)?);
        let prompts = compile(&templates)?;
        let current = Current { settings: settings.clone(), prompts, problems: Vec::new() };
        let (good, shared_read_at) = (Mutex::new((current, (templates, Ok(())))), Mutex::default());
        Ok(Self { home: home.clone(), at_start: settings, good, shared_read_at })
    }

    pub(crate) fn at_start(&self) -> &Settings {
        &self.at_start
    }

    /// As they were at the latest reading.
    pub(crate) fn prompts(&self) -> Arc<Prompts> {
        self.good.lock().0.prompts.clone()
    }

    /// The same.
    pub(crate) fn filters_tab(&self) -> bool {
        let events = self.good.lock().0.settings.events.clone();
        events.record && events.filter_tab
    }

    /// Whether the latest reading found a mistake.
    pub(crate) fn is_outdated(&self) -> bool {
        !self.good.lock().0.problems.is_empty()
    }

    pub(crate) fn has_deployment_for(&self, role: Role) -> bool {
        self.good.lock().0.settings.deployments().any(|it| it.roles.contains(&role))
    }

    pub(crate) fn current(&self) -> Current {
        let (good, (compiled, outcome)) = &mut *self.good.lock();
        let settings = self.home.settings().map(|settings| good.settings = settings);
        let prompts = read_templates(&self.home).and_then(|templates| {
            if templates != *compiled {
                *outcome = compile(&templates).map(|prompts| good.prompts = prompts);
                *compiled = templates;
            }
            Ok(outcome.clone()?)
        });

        good.problems = [settings.map_err(Into::into), prompts]
            .into_iter()
            .filter_map(Result::err)
            .map(|error| format!("{error:#}\nThe last good version is still in use."))
            .collect();
        let mut problems = good.problems.clone();
        if (&good.settings.storage, &good.settings.index)
            != (&self.at_start.storage, &self.at_start.index)
        {
            let fixed = "[storage], [index] and the embed pool's model";
            problems.push(format!("{fixed} apply once the server has restarted."));
        }
        let formats = good.settings.deployments().map(|it| good.prompts.check_formats(it));
        problems.extend(formats.filter_map(Result::err).map(|error| error.to_string()));
        Current { problems, ..good.clone() }
    }
}

fn read_templates(home: &Home) -> anyhow::Result<Templates> {
    let folder = home.prompts();
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    let entries = match std::fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Templates::new()),
        entries => entries.with_context(|| unreadable(&folder))?,
    };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let read = |name: String| {
        let path = folder.join(&name);
        Ok((name, std::fs::read_to_string(&path).with_context(|| unreadable(&path))?))
    };
    names.filter(|name| Prompts::takes(name)).map(read).collect()
}

fn compile(templates: &Templates) -> Result<Arc<Prompts>, PromptError> {
    Prompts::new(templates).map(Arc::new)
}
