//! What outlasts a run: connections, commands left running, and MCP servers.

use std::sync::Arc;

use ibeam_conventions::{Conventions, User};
use ibeam_shell::Shell;
use ibeam_tools::{Access, Answer, Buffers, Question, Toolbox};
use parking_lot::Mutex;

use super::tracker::Vigil;
use super::{Diagnostics, Keeper, Steering};
use crate::watcher::WatcherHandle;
use crate::{Connection, Event, Frontend, Project};

/// All that a run needs besides its conversation.
#[derive(Clone)]
pub struct Session {
    pub project: Project,
    pub connection: Connection,
    pub watcher: WatcherHandle,
    pub frontend: Arc<dyn Frontend>,
    /// Grants what the agent would ask for.
    pub yes: bool,
    /// The same for edits alone, which the user reviews afterwards.
    pub accepts_edits: bool,
    /// These two are those of the user's editor, if there is one.
    pub buffers: Option<Arc<Buffers>>,
    pub diagnostics: Arc<Diagnostics>,
    pub shell: Arc<Shell>,
    pub conventions: Arc<Conventions>,
    pub steering: Arc<Steering>,
    pub(super) keeper: Option<Arc<dyn Keeper>>,
    pub(super) vigil: Arc<Mutex<Option<Vigil>>>,
}

impl Session {
    pub fn new(
        project: Project,
        (connection, watcher): (Connection, WatcherHandle),
        frontend: Arc<dyn Frontend>,
        yes: bool,
    ) -> Self {
        let shell = Arc::new(Shell::new(&project.workspace, &project.home, &project.state()));
        let conventions = Arc::new(project.conventions(frontend.clone()));
        Self {
            project,
            connection,
            watcher,
            frontend,
            yes,
            accepts_edits: false,
            buffers: None,
            diagnostics: Arc::default(),
            shell,
            conventions,
            steering: Arc::default(),
            keeper: None,
            vigil: Arc::default(),
        }
    }

    pub(super) fn toolbox(&self, read_only: bool) -> Toolbox {
        let project = &self.project;
        let access = Access { read_only, yes: self.yes, accepts_edits: self.accepts_edits };
        Toolbox::new(project.workspace.clone(), project.checkpoints(), access, project.grants())
    }

    /// Starts the private server again if it has gone, as it does when a session sits idle.
    pub async fn wake(&self) -> anyhow::Result<()> {
        self.connection.revive(&self.project.home).await
    }

    /// Ends the processes that it started.
    pub async fn close(&self) {
        self.shell.close_telling(|text| self.frontend.show(Event::Notice(text)));
        self.end_vigil().await;
        self.conventions.close().await;
        ibeam_telemetry::flush().await;
    }
}

impl Project {
    pub fn conventions(&self, frontend: Arc<dyn Frontend>) -> Conventions {
        Conventions::new(&self.workspace, &self.home, &self.state(), Arc::new(Person(frontend)))
    }
}

struct Person(Arc<dyn Frontend>);

impl User for Person {
    fn notice(&self, text: &str) {
        self.0.show(Event::Notice(text));
    }

    fn ask(&self, question: &Question) -> Answer {
        self.0.ask(question)
    }
}
