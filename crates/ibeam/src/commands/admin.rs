//! `admin` and `token`.

mod options;
pub(super) mod show;

use ibeam_client::{Connection, ServerAddress};
use ibeam_protocol::accounts::order::Kind;
use ibeam_protocol::accounts::{Listing, Order, Records};
use serde_json::json;

pub use self::options::{AdminCommand, TokenCommand};
use super::{Invocation, count};

impl Invocation {
    /// Through the shared server, if one is named.
    pub(super) async fn admin(&self, order: Kind, as_json: bool) -> anyhow::Result<()> {
        let server @ ServerAddress::Shared(_) = self.server()? else {
            return self.admin_here(order, as_json).await;
        };
        let records =
            Connection::new(server)?.administer(Order { kind: Some(order.clone()) }).await?;
        self.show_records(&order, records, as_json);
        Ok(())
    }

    /// In the database that this home's settings name.
    pub(super) async fn admin_here(&self, order: Kind, as_json: bool) -> anyhow::Result<()> {
        let records =
            ibeam_server::administer(&self.home, Order { kind: Some(order.clone()) }).await?;
        self.show_records(&order, records, as_json);
        Ok(())
    }

    fn show_records(&self, order: &Kind, records: Records, as_json: bool) {
        let Records { users, teams, tokens, audit, secret, deleted_objects } = &records;
        let lists = |listing: Listing| *order == Kind::List(listing.into());
        match order {
            _ if as_json => self.terminal.print_json(&json!(records)),
            _ if lists(Listing::Users) => {
                self.print_table(show::USERS, users.iter().map(show::user))
            }
            _ if lists(Listing::Teams) => {
                self.print_table(show::TEAMS, teams.iter().map(show::team))
            }
            Kind::List(_) => self.print_table(show::TOKENS, tokens.iter().map(show::token)),
            Kind::ReadAudit(_) => self.print_table(show::AUDIT, audit.iter().map(show::entry)),
            Kind::CreateToken(_) => self.terminal.print(secret),
            Kind::DropKey(_) => {
                self.terminal.print(&format!("Deleted {}.", count(*deleted_objects, "object")))
            }
            _ => self.terminal.remark("Done. Every replica follows within a second or two."),
        }
    }
}
