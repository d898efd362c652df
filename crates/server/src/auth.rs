//! Decides who is calling, before any route sees the request.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tonic::Status;

use crate::{Accounts, DEFAULT_TEAM};

#[derive(Clone)]
pub(crate) enum Gate {
    /// Only the home's owner can reach the socket.
    Owner,
    Tokens(Accounts),
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) team: String,
}

pub(crate) async fn authenticate(
    State(gate): State<Gate>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let token = header(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    let is_grpc = header(header::CONTENT_TYPE).is_some_and(|it| it.starts_with("application/grpc"));
    match identify(&gate, token).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err((_, status)) if is_grpc => status.into_http(),
        Err((code, status)) => (code, format!("{}\n", status.message())).into_response(),
    }
}

async fn identify(gate: &Gate, token: Option<&str>) -> Result<Caller, (StatusCode, Status)> {
    let Gate::Tokens(accounts) = gate else { return Ok(Caller { team: DEFAULT_TEAM.to_owned() }) };
    let refuse = |cause: &str| {
        let next = "set IBEAM_TOKEN to one that `ibeam token create` printed on the server";
        (StatusCode::UNAUTHORIZED, Status::unauthenticated(format!("{cause}; {next}")))
    };
    match accounts.team_of(token.ok_or_else(|| refuse("this server needs a token"))?).await {
        Ok(Some(team)) => Ok(Caller { team }),
        Ok(None) => Err(refuse("the server does not know this token")),
        Err(error) => {
            tracing::error!(%error, "cannot look up a token");
            let status = Status::internal("the server can't reach its database; try again later");
            Err((StatusCode::SERVICE_UNAVAILABLE, status))
        }
    }
}
