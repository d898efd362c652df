//! Tab's requests, put to the `tab` and `next-edit` pools in the format of whichever deployment
//! answers. Nothing is kept between them.

mod budget;
mod choice;
mod formats;
mod markers;
mod variables;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::sync::Arc;

use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use ibeam_host::engine::EngineInfo;
use ibeam_host::settings::{Api, Deployment, Role};
use ibeam_models::completion::{Bounds, Completion, File, Form, Written};
use ibeam_models::{
    Demand, Finish, ModelError, Pool, Priority, Report, Router, Wishes, Work, is_local,
};
use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::tab::{Abilities, CompleteRequest, NextEditRequest, Piece};

use self::budget::{Budget, size};
use self::choice::may_cost_money;
pub(crate) use self::formats::Formats;
use self::markers::Restorer;
use self::variables::Variables;
use crate::{AgentError, Prompts};

/// A smaller model's next edits are not worth asking for, unless it was trained to make them.
const EDITING_PARAMETERS: u64 = 1_000_000_000;
const MOST_TOKENS: u32 = 1024;
/// For what an edit adds to its region.
const EDIT_GROWTH_TOKENS: usize = 128;
/// A file's prompts all begin alike for about this long, and so share a cache.
const STICKY_BYTES: usize = 256;

/// The pool that a request will go to.
pub struct Tab {
    pool: Pool,
    prompts: Arc<Prompts>,
}

impl Tab {
    pub async fn for_completions(
        router: &Router,
        prompts: Arc<Prompts>,
    ) -> Result<Self, AgentError> {
        let role = Role::Tab.name();
        let pool = router.pool_named(role, Work::Chat).await;
        let explain = |error| match error {
            ModelError::Barred { .. } => error,
            _ => ModelError::NoDeployment { role: role.into() },
        };
        Self::new(pool.map_err(explain)?, prompts)
    }

    /// `has_own_pool` says whether any deployment has the role.
    pub async fn for_next_edits(
        router: &Router,
        prompts: Arc<Prompts>,
        has_own_pool: bool,
    ) -> Result<Self, AgentError> {
        let role = if has_own_pool { Role::NextEdit } else { Role::Tab };
        let pool = router.pool_named(role.name(), Work::Chat).await.ok();
        let able = pool.and_then(|pool| pool.only(|it| prompts.formats.makes_next_edits(it)));
        Self::new(able.ok_or(AgentError::NoNextEdit)?, prompts)
    }

    fn new(pool: Pool, prompts: Arc<Prompts>) -> Result<Self, AgentError> {
        pool.deployments().try_for_each(|deployment| prompts.check_formats(deployment))?;
        Ok(Self { pool, prompts })
    }

    /// Whether a model on this machine may answer.
    pub fn is_local(&self) -> bool {
        self.pool.deployments().any(is_local)
    }

    /// Starts the engine if that is the choice. `editor` is the pool for next edits.
    pub async fn prepare(
        self,
        editor: Option<Self>,
        report: &(dyn Fn(Report) + Send + Sync),
    ) -> Result<Abilities, AgentError> {
        let wishes = Wishes { priority: Priority::Tab, ..Wishes::default() };
        let route = self.pool.clone().route(wishes, report).await?;
        let no_deployment = || ModelError::NoDeployment { role: Role::Tab.name().into() };
        let (first, engine) = (route.latest_settings().ok_or_else(no_deployment)?, route.engine());
        let format =
            self.prompts.formats.for_completions(first).map_err(|cause| {
                ModelError::Misconfigured { deployment: first.name.clone(), cause }
            })?;
        let fills_middle = engine.is_some_and(|engine| engine.fills_middle);
        // Any of them may have to take over a prompt.
        let windows = self.pool.deployments().filter_map(|it| Some(it.context_tokens?.get()));
        let window = windows.chain(route.window()).min().unwrap_or(u32::MAX);
        let Budget { prefix, suffix, snippets } = Budget::of(first).within(window);
        let pools = [&self].into_iter().chain(&editor).map(|it| &it.pool);
        let hosts = BTreeSet::from_iter(pools.flat_map(Pool::remote_hosts));
        let remote_host = Vec::from_iter(hosts).join(", ");
        Ok(Abilities {
            model: Some(ModelChoice { remote_host, ..route.choice() }),
            prefix_bytes: prefix,
            suffix_bytes: if format.map_or(fills_middle, |it| it.takes_suffix) {
                suffix
            } else {
                0
            },
            snippet_bytes: if format.map_or(fills_middle, |it| it.takes_snippets) {
                snippets
            } else {
                0
            },
            warms: !may_cost_money(first),
            edits: editor.is_some_and(|it| it.pool.deployments().any(|it| edits_well(it, engine))),
            filter: None,
        })
    }

    /// Dropping the stream cancels whatever the model is doing.
    pub fn complete(
        self,
        request: CompleteRequest,
    ) -> impl Stream<Item = Result<Piece, AgentError>> {
        let Self { pool, prompts } = self;
        try_stream! {
            let only_reads = request.max_tokens == 0;
            let pool = if only_reads { pool.only(|it| !may_cost_money(it)) } else { Some(pool) };
            let Some(pool) = pool else { return };
            let CompleteRequest { path, snippets, prefix, suffix, typed, .. } = &request;
            let bytes = size(snippets) + prefix.len() + suffix.len() + typed.len();
            let max_tokens = request.max_tokens.min(MOST_TOKENS);
            let first = snippets.first().map_or(prefix, |snippet| &snippet.text).as_bytes();
            let start = (path, first.get(..STICKY_BYTES));
            let demand = demand(start, bytes, max_tokens, is_ahead(&request));
            let ask = |deployment: &Deployment| completion(&prompts.formats, &request, deployment);
            let mut restorer = Restorer::after(if typed.is_empty() { prefix } else { typed });
            let mut reply = pin!(pool.complete(demand, ask));
            while let Some(Written { mut text, finish, scores }) = reply.try_next().await? {
                restorer.restore(&mut text);
                let cut_short = finish == Some(Finish::Length);
                if !only_reads && (cut_short || !text.is_empty()) {
                    yield Piece { text, cut_short, scores };
                }
            }
        }
    }

    /// The whole region, which ends as `current` does.
    pub async fn next_edit(self, request: NextEditRequest) -> Result<Piece, AgentError> {
        let NextEditRequest { path, snippets, changes, original, current, .. } = &request;
        let changed: usize = changes.iter().map(|it| it.before.len() + it.after.len()).sum();
        let bytes = size(snippets) + changed + original.len() + current.len();
        let max_tokens = (current.len() / 2 + EDIT_GROWTH_TOKENS) as u32;
        let (formats, variables) = (&self.prompts.formats, request.variables());
        let ask = |deployment: &Deployment| {
            let format = formats.for_next_edits(deployment)?;
            let form = formats.form(format, &variables, deployment.api == Api::Engine);
            let (form, bounds) = (form.map_err(|error| error.to_string())?, format.bounds(false));
            Ok(Completion {
                form,
                bounds,
                max_tokens,
                prediction: Some(current),
                gives_way: true,
                is_scored: false,
            })
        };
        let mut reply = pin!(self.pool.complete(demand(path, bytes, max_tokens, false), ask));
        let mut region = Piece::default();
        while let Some(Written { text, finish, .. }) = reply.try_next().await? {
            region.text.push_str(&text);
            region.cut_short = finish == Some(Finish::Length);
        }
        Restorer::after("").restore(&mut region.text);
        match (current.ends_with('\n'), region.text.ends_with('\n')) {
            (true, false) if !region.text.is_empty() => region.text.push('\n'),
            (false, true) => drop(region.text.pop()),
            _ => {}
        }
        Ok(region)
    }
}

fn completion<'a>(
    formats: &'a Formats,
    request: &'a CompleteRequest,
    deployment: &Deployment,
) -> Result<Completion<'a>, String> {
    let CompleteRequest { path, snippets, prefix, suffix, typed, one_line, .. } = request;
    let (form, bounds) = if let Some(format) = formats.for_completions(deployment)? {
        let form = formats.form(format, &request.variables(), deployment.api == Api::Engine);
        (form.map_err(|error| error.to_string())?, format.bounds(*one_line))
    } else {
        let budget = Budget::of(deployment);
        let (snippets, prefix, suffix) = budget.cut(snippets, prefix, suffix);
        let files = snippets.iter().map(|it| File { filename: &it.path, text: &it.text }).collect();
        let bounds = Bounds { one_line: *one_line, ..Bounds::default() };
        (Form::Middle { files, path, prefix, suffix, typed }, bounds)
    };
    Ok(Completion {
        form,
        bounds,
        max_tokens: request.max_tokens.min(MOST_TOKENS),
        prediction: None,
        gives_way: is_ahead(request),
        is_scored: request.scored,
    })
}

fn is_ahead(request: &CompleteRequest) -> bool {
    request.ahead || request.max_tokens == 0
}

/// `engine` describes the one that makes completions, if one does.
fn edits_well(deployment: &Deployment, engine: Option<&EngineInfo>) -> bool {
    let was_told = deployment.next_edit.is_some() || deployment.roles.contains(&Role::NextEdit);
    let is_able = |engine: &EngineInfo| {
        engine.model.to_ascii_lowercase().contains("sweep")
            || (engine.fills_middle && engine.parameters >= EDITING_PARAMETERS)
    };
    was_told || deployment.api != Api::Engine || engine.is_some_and(is_able)
}

fn demand(start: impl Hash, bytes: usize, max_tokens: u32, is_ahead: bool) -> Demand {
    let mut hasher = DefaultHasher::new();
    start.hash(&mut hasher);
    Demand {
        priority: Priority::Tab,
        input_tokens: bytes / 4,
        output_tokens: Some(max_tokens),
        prefix: Some(hasher.finish()),
        is_ahead,
        ..Demand::default()
    }
}
