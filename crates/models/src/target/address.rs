//! Where a deployment's requests go, worked out once from its base URL.

use http::Uri;
use url::Url;

use crate::api::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// In the deployment's own dialect.
    Chat,
    Completions,
    /// Mistral's route for filling in the middle.
    Fim,
    Embeddings,
}

pub struct Addresses {
    chat: Uri,
    completions: Uri,
    fim: Uri,
    embeddings: Uri,
    pub models: Uri,
}

impl Addresses {
    /// Each keeps the base's query, which is where Azure takes `api-version`.
    pub fn new(base: &Url, model: &Model) -> Result<Self, http::uri::InvalidUri> {
        let under_root = |segments: &[String], query: Option<&str>| {
            let mut url = base.clone();
            url.set_path(&model.root(base.path().trim_end_matches('/')));
            if let Ok(mut path) = url.path_segments_mut() {
                path.pop_if_empty().extend(segments);
            }
            if let Some(query) = query {
                url.set_query(Some(&base.query().map_or(query.into(), |q| format!("{q}&{query}"))));
            }
            url.as_str().parse()
        };
        let (segments, query) = model.chat_route();
        Ok(Self {
            chat: under_root(&segments, query)?,
            completions: under_root(&["completions".into()], None)?,
            fim: under_root(&["fim".into(), "completions".into()], None)?,
            embeddings: under_root(&["embeddings".into()], None)?,
            models: under_root(&["models".into()], model.list_query())?,
        })
    }

    pub fn of(&self, endpoint: Endpoint) -> &Uri {
        match endpoint {
            Endpoint::Chat => &self.chat,
            Endpoint::Completions => &self.completions,
            Endpoint::Fim => &self.fim,
            Endpoint::Embeddings => &self.embeddings,
        }
    }

    /// Without credentials or a query, for messages.
    pub fn shown(&self, endpoint: Endpoint) -> String {
        let uri = self.of(endpoint);
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
        format!("{scheme}://{host}{port}{}", uri.path())
    }
}
