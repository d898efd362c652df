use std::sync::Arc;

use ibeam_host::home::Home;
use ibeam_protocol::accounts::order::Kind;
use ibeam_protocol::accounts::{
    IdentifyRequest, Identity, Order, Records, ReportRequest, ReportResponse, accounts_server,
};
use object_store::ObjectStore;
use object_store::path::Path;
use tonic::{Request, Response, Status};

use super::Reply;
use crate::Server;
use crate::accounts::{Account, Accounts, check_team};
use crate::caller::{Caller, Member};
use crate::events::Fact;
use crate::objects::delete_below;
use crate::runs::Key;

pub(super) const MAX_REQUEST_BYTES: usize = 256 << 10;
const MOST_REPORTED: usize = 1000;

#[tonic::async_trait]
impl accounts_server::Accounts for Server {
    async fn identify(&self, request: Request<IdentifyRequest>) -> Reply<Identity> {
        let account = member(&request)?.account.clone();
        let (user, rules) = (Some(account.describe()), Some(account.rules.clone()));
        Ok(Response::new(Identity { user, rules }))
    }

    async fn administer(&self, request: Request<Order>) -> Reply<Records> {
        let member = member(&request)?;
        let Member { account, company, .. } = &*member;
        if !account.is_admin {
            member.note("administer", "refused");
            return Err(Status::permission_denied(
                "only an admin may do that; on the server's machine, `ibeam token create NAME \
                 --admin` makes one",
            ));
        }
        let done = carry_out(&company.accounts, Some(account), request.into_inner(), || {
            Ok(self.store.clone())
        });
        done.await.map(Response::new)
    }

    async fn report(&self, request: Request<ReportRequest>) -> Reply<ReportResponse> {
        let (member, report) = (member(&request)?, request.into_inner());
        if report.suggestions.len().max(report.reverted_edits as usize) > MOST_REPORTED {
            return Err(Status::invalid_argument(format!(
                "report at most {MOST_REPORTED} at once"
            )));
        }
        if !member
            .account
            .meter
            .may_report(report.suggestions.len() + report.reverted_edits as usize)
        {
            return Err(Status::resource_exhausted("too much was reported this minute"));
        }
        report.suggestions.iter().for_each(|it| member.record(Fact::of_suggestion(it)));
        for _ in 0..report.reverted_edits {
            member.record(Fact::Edit { outcome: "reverted", was_asked: false });
        }
        Ok(Response::new(ReportResponse {}))
    }
}

/// For a command on the server's machine, where whoever can open the database is an admin.
pub async fn administer(home: &Home, order: Order) -> anyhow::Result<Records> {
    let (accounts, url) = (Accounts::open(home).await?, home.settings()?.storage.url);
    let store = || ibeam_index::open_store(url.as_ref(), &home.server().join(crate::OBJECTS));
    let done = carry_out(&accounts, None, order, store).await;
    done.map_err(|status| anyhow::anyhow!("{}", status.message()))
}

async fn carry_out(
    accounts: &Accounts,
    by: Option<&Account>,
    order: Order,
    store: impl FnOnce() -> anyhow::Result<Arc<dyn ObjectStore>>,
) -> Result<Records, Status> {
    let unknown = || Status::invalid_argument("this server doesn't know that order; upgrade it");
    let order = order.kind.ok_or_else(unknown)?;
    let Kind::DropKey(dropped) = &order else { return accounts.carry_out(by, order).await };
    check_team(&dropped.team)?;
    let Key { team, id } = Key::new(dropped.team.clone(), dropped.key_id.clone())
        .map_err(|_| Status::invalid_argument("give a key's id, as `ibeam status` prints it"))?;
    let store = store().map_err(|error| Status::aborted(format!("{error:#}")))?;
    // The audit log first, as a deletion may fail halfway.
    let records = accounts.carry_out(by, order).await?;
    let deleted = delete_below(&*store, &Path::from_iter([team, id])).await;
    let failed = |error| Status::aborted(format!("the storage failed ({error}); try again"));
    Ok(Records { deleted_objects: deleted.map_err(failed)?, ..records })
}

fn member<T>(request: &Request<T>) -> Result<Arc<Member>, Status> {
    let member = Caller::of(request)?.member().cloned();
    member.ok_or_else(|| Status::failed_precondition("a private server has no accounts"))
}
