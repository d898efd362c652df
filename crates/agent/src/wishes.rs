//! What the user asks of the router.

use ibeam_host::settings::{self, Role};
use ibeam_models::{Priority, Report, Route};
use ibeam_protocol::agent::{Preference, Wishes};

use crate::{Agent, AgentError};

pub(crate) fn for_router(wishes: &Wishes) -> ibeam_models::Wishes<'_> {
    ibeam_models::Wishes {
        model: Some(wishes.model.as_str()).filter(|name| !name.is_empty()),
        preference: match wishes.preference() {
            Preference::Unspecified => None,
            Preference::Balanced => Some(settings::Preference::Balanced),
            Preference::Speed => Some(settings::Preference::Speed),
            Preference::Cost => Some(settings::Preference::Cost),
        },
        priority: if wishes.is_background { Priority::Background } else { Priority::Interactive },
        warm: None,
        temperature: wishes.temperature,
    }
}

impl Agent {
    /// A pool that was set up for merges or summaries does them, whichever model the agent is held to.
    pub(crate) async fn side_route(
        &self,
        role: Role,
        mut wished: Wishes,
        report: &(dyn Fn(Report) + Send + Sync),
    ) -> Result<Route, AgentError> {
        if self.check_model(role, &wished.model).await.is_err() {
            wished.model.clear();
        }
        Ok(self.router.route(role, for_router(&wished), report).await?)
    }

    /// Starts nothing, so a mistyped name is refused before there is a conversation to resume.
    pub(crate) async fn check_model(&self, role: Role, name: &str) -> Result<(), AgentError> {
        if name.is_empty() {
            return Ok(());
        }
        let pool = self.router.describe(role).await;
        if pool.iter().any(|it| it.deployment == name || it.model == name) {
            return Ok(());
        }
        let offered = pool.iter().map(|it| format!("\n  {} ({})", it.deployment, it.model));
        Err(AgentError::NoSuchModel { name: name.to_owned(), offered: offered.collect() })
    }
}
