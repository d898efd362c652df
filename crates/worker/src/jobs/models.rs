//! Which model writes each attempt, and which reviews it. An empty name lets the router choose.

use ibeam_protocol::agent::ModelChoice;
use ibeam_workflows::Setback;

use super::Shift;

/// After this many, a job no longer holds out for a model that the user did not name.
const OUTAGES_BORNE: usize = 2;

impl Shift {
    pub(super) async fn author_model(&self, attempt: u32) -> anyhow::Result<String> {
        if self.brief().attempts == 1 {
            return Ok(self.brief().models.first().cloned().unwrap_or_default());
        }
        let names = self.names(&self.pool().await).await?;
        Ok(names.into_iter().cycle().nth(attempt as usize - 1).unwrap_or_default())
    }

    /// Another than the author's, where there is one.
    pub(super) async fn reviewer_model(
        &self,
        attempt: u32,
        authors: &str,
    ) -> anyhow::Result<String> {
        let pool = self.pool().await;
        let names = self.names(&pool).await?;
        let is_authors = |name: &str| {
            name == authors || pool.iter().any(|it| it.deployment == name && it.model == authors)
        };
        let mut in_turn = names.iter().cycle().skip(attempt as usize).take(names.len());
        Ok(in_turn.find(|name| !is_authors(name)).or(names.first()).cloned().unwrap_or_default())
    }

    /// Without its standbys. Empty if the server can't say, which the conversation is about to find.
    async fn pool(&self) -> Vec<ModelChoice> {
        let mut status = self.worker.store.connection().status().await.unwrap_or_default();
        status.models.retain(|it| !status.standbys.contains(&it.deployment));
        status.models
    }

    async fn names(&self, pool: &[ModelChoice]) -> anyhow::Result<Vec<String>> {
        if !self.brief().models.is_empty() {
            return Ok(self.brief().models.clone());
        }
        let mut names = Vec::new();
        for choice in pool {
            if !names.contains(&choice.model) {
                names.push(choice.model.clone());
            }
        }
        let has_choice =
            names.len() > 1 && self.earlier(Setback::Outage).await?.len() < OUTAGES_BORNE;
        Ok(if has_choice { names } else { Vec::new() })
    }
}
