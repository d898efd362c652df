//! Decides who is calling a shared server, before any route sees the request.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use tonic::Code;

use crate::accounts::{Rejection, hash};
use crate::caller::{Caller, Member};
use crate::company::Company;
use crate::compartments;
use crate::refusal::{Refusal, is_grpc};

pub(crate) async fn authenticate(
    State(company): State<Arc<Company>>,
    mut request: Request,
    next: Next,
) -> Response {
    let Some(token) = token_of(&request) else { return turn_away(Rejection::Absent, request) };
    match company.accounts.identify(&token).await {
        Ok(account) => {
            let member = Arc::new(Member { account, token, company });
            request.extensions_mut().insert(Caller::Member(member.clone()));
            compartments::admit(member, request, next).await
        }
        Err(rejection) => turn_away(rejection, request),
    }
}

fn token_of(request: &Request) -> Option<blake3::Hash> {
    let header = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, credentials) = header.split_once(' ')?;
    // A browser sends these unasked, so they open the dashboard and nothing else.
    if scheme.eq_ignore_ascii_case("basic") && is_for_dashboard(request) {
        let decoded = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?).ok()?;
        return decoded.rsplit_once(':').map(|(_, password)| hash(password.trim()));
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| hash(credentials))
}

fn is_for_dashboard(request: &Request) -> bool {
    request.uri().path() == "/"
}

fn turn_away(rejection: Rejection, request: Request) -> Response {
    let cause = rejection.cause();
    if rejection == Rejection::NoDatabase {
        let (status, message) =
            (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}; try again later"));
        return Refusal { status, grpc: Code::Unavailable, code: "database_unavailable", message }
            .of(request);
    }
    let (how, scheme) = match () {
        () if is_grpc(&request) => ("give `ibeam login`, or set IBEAM_TOKEN to,", None),
        () if is_for_dashboard(&request) => {
            ("give, as the password,", Some("Basic realm=\"ibeam\""))
        }
        () => ("send, as a bearer token,", Some("Bearer")),
    };
    let message = format!("{cause}; {how} one that `ibeam token create` printed on the server");
    let (status, grpc) = (StatusCode::UNAUTHORIZED, Code::Unauthenticated);
    let mut response = Refusal { status, grpc, code: "invalid_api_key", message }.of(request);
    let challenge = scheme.map(|it| (header::WWW_AUTHENTICATE, HeaderValue::from_static(it)));
    response.headers_mut().extend(challenge);
    response
}
