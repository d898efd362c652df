//! Who a call is from, and what that means for the models that it asks.

use std::sync::Arc;

use ibeam_models::{Bar, Bill, ModelError, Payer, Router};
use tonic::Status;

use crate::DEFAULT_TEAM;
use crate::accounts::Account;
use crate::company::Company;
use crate::events::Fact;

#[derive(Clone)]
pub(crate) enum Caller {
    /// Of a private server.
    Owner,
    Member(Arc<Member>),
}

/// The holder of a token.
pub(crate) struct Member {
    /// As it was when the call began.
    pub(crate) account: Arc<Account>,
    pub(crate) token: blake3::Hash,
    pub(crate) company: Arc<Company>,
}

impl Caller {
    pub(crate) fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("no caller"))
    }

    pub(crate) fn member(&self) -> Option<&Arc<Member>> {
        match self {
            Self::Owner => None,
            Self::Member(member) => Some(member),
        }
    }

    pub(crate) fn team(&self) -> &str {
        self.member().map_or(DEFAULT_TEAM, |member| &member.account.team)
    }

    pub(crate) fn router(&self, router: &Router) -> Router {
        self.member().map_or_else(|| router.clone(), |member| router.on_behalf_of(member.clone()))
    }

    /// In the audit log, which a private server lacks.
    pub(crate) fn note(&self, action: &str, detail: &str) {
        if let Some(member) = self.member() {
            member.note(action, detail);
        }
    }

    pub(crate) fn check_unattended(&self) -> Result<(), Status> {
        if self.member().is_some_and(|member| member.account.rules.forbids_unattended) {
            return Err(Status::permission_denied(
                "your team's rules forbid --yes and background runs; answer the agent's questions \
                 yourself, or ask an admin",
            ));
        }
        Ok(())
    }
}

impl Member {
    /// Stands for the user, within this process.
    pub(crate) fn number(&self) -> u64 {
        self.account.meter.number
    }

    /// Writes what the user did in the audit log.
    pub(crate) fn note(&self, action: &str, detail: &str) {
        self.company.accounts.note(&self.account, action, detail);
    }

    pub(crate) fn record(&self, fact: Fact) {
        self.company.events.record(&self.account, fact);
    }
}

impl Payer for Member {
    fn id(&self) -> u64 {
        self.number()
    }

    fn allows(&self, deployment: &str, model: &str) -> bool {
        self.account.rules.models.as_ref().is_none_or(|it| it.has(deployment) || it.has(model))
    }

    /// Looks the token up again, as a conversation may outlast it.
    fn admit(&self) -> Result<(), ModelError> {
        let account = self.company.accounts.holder_of(&self.token).map_err(|rejection| {
            let cause = format!("{}; ask an admin", rejection.cause());
            ModelError::Barred { bar: Bar::Rule, cause }
        })?;
        if account.rules.models != self.account.rules.models {
            let cause = "your team's allowed models have changed; try again".to_owned();
            return Err(ModelError::Barred { bar: Bar::Rule, cause });
        }
        account.meter.admit(&account.limits)
    }

    fn charge(&self, bill: Bill) {
        self.account.meter.charge(&bill);
        self.company.speeds.note(&bill);
        self.record(Fact::of_bill(bill));
    }
}
