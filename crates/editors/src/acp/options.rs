//! What the user chooses for a session: its mode, its model, and whether edits need a question.

use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption, SessionMode,
    SessionModeState,
};
use anyhow::{Context, bail, ensure};
use ibeam_client::conversation::ANY_MODEL;
use ibeam_protocol::agent::{Mode, Wishes};
use ibeam_protocol::system::Deployment;

pub(super) const MODE: &str = "mode";
const MODEL: &str = "model";
const EDITS: &str = "edits";

const MODES: [(Mode, &str, &str, &str); 3] = [
    (Mode::Agent, "agent", "Agent", "Edit files and run commands"),
    (Mode::Ask, "ask", "Ask", "Answer questions, and change nothing"),
    (Mode::Plan, "plan", "Plan", "Plan first, and change nothing"),
];

#[derive(Clone, Default)]
pub(super) struct Options {
    pub mode: Mode,
    pub wishes: Wishes,
    pub accepts_edits: bool,
    /// A conversation that `ibeam ask` began has no other mode.
    pub is_read_only: bool,
    /// Those of the agent's pool.
    pub deployments: Vec<Deployment>,
}

impl Options {
    pub fn set(&mut self, option: &str, value: &str) -> anyhow::Result<()> {
        match (option, value) {
            (MODE, _) => {
                let known = Vec::from_iter(self.offered_modes().map(|it| it.1)).join(", ");
                let mode = self.offered_modes().find(|it| it.1 == value);
                self.mode = mode
                    .with_context(|| {
                        format!("there is no mode {value:?} here; choose from {known}")
                    })?
                    .0;
            }
            (MODEL, ANY_MODEL) => self.wishes.model.clear(),
            (MODEL, _) => {
                let is_known =
                    self.deployments.iter().any(|it| it.name == value || it.model == value);
                ensure!(is_known, "the agent has no model {value:?}; `ibeam models` lists them");
                self.wishes.model = value.to_owned();
            }
            (EDITS, "ask" | "accept") => self.accepts_edits = value == "accept",
            (EDITS, _) => bail!("`{EDITS}` must be ask or accept"),
            _ => bail!("there is no option {option:?}; choose {MODE}, {MODEL} or {EDITS}"),
        }
        Ok(())
    }

    pub fn mode_id(&self) -> &'static str {
        MODES.iter().find(|it| it.0 == self.mode).unwrap_or(&MODES[0]).1
    }

    pub fn modes(&self) -> SessionModeState {
        let modes = self
            .offered_modes()
            .map(|(_, id, name, about)| SessionMode::new(id, name).description(about));
        SessionModeState::new(self.mode_id(), modes.collect())
    }

    pub fn all(&self) -> Vec<SessionConfigOption> {
        let modes = self.offered_modes().map(|(_, id, name, about)| choice(id, name, about));
        let edits = vec![
            choice("ask", "Ask before edits", "Show each edit, and wait for an answer"),
            choice("accept", "Accept edits", "Edit at once. Commands still need an answer"),
        ];
        vec![
            SessionConfigOption::select(MODE, "Mode", self.mode_id(), Vec::from_iter(modes))
                .category(SessionConfigOptionCategory::Mode),
            self.models().category(SessionConfigOptionCategory::Model),
            SessionConfigOption::select(
                EDITS,
                "Edits",
                if self.accepts_edits { "accept" } else { "ask" },
                edits,
            ),
        ]
    }

    fn models(&self) -> SessionConfigOption {
        let mut choices = vec![choice(ANY_MODEL, "Auto", "The router chooses")];
        choices.extend(self.deployments.iter().map(|it| {
            let place = it.remote_host.as_deref().unwrap_or("the server's machine");
            choice(&it.name, &it.name, &format!("{} on {place}", it.model))
        }));
        let wished = self.wishes.model.as_str();
        // The command line may have named a model, or a deployment that has gone.
        if !wished.is_empty() && self.deployments.iter().all(|it| it.name != wished) {
            choices.push(choice(wished, wished, "As this conversation asked"));
        }
        let current = if wished.is_empty() { ANY_MODEL } else { wished };
        SessionConfigOption::select(MODEL, "Model", current.to_owned(), choices)
    }

    fn offered_modes(
        &self,
    ) -> impl Iterator<Item = (Mode, &'static str, &'static str, &'static str)> {
        MODES.into_iter().filter(|it| !self.is_read_only || it.0 == Mode::Ask)
    }
}

fn choice(id: &str, name: &str, about: &str) -> SessionConfigSelectOption {
    SessionConfigSelectOption::new(id.to_owned(), name).description(about.to_owned())
}
