//! Which format a deployment gets, and whether it is asked for what nobody is waiting for.

use ibeam_host::settings::{Api, Deployment, Role};
use ibeam_models::{ModelError, is_local};

use super::formats::{Endpoint, Format, Formats, Job};
use crate::Prompts;

const OFF: &str = "off";

impl Prompts {
    /// Fails if it names a format that does not exist, or that its API can't take.
    pub fn check_formats(&self, deployment: &Deployment) -> Result<(), ModelError> {
        let Deployment { name, fim, next_edit, .. } = deployment;
        let next_edit = next_edit.as_ref().filter(|name| *name != OFF);
        let named = [(Job::Fim, fim.as_ref()), (Job::NextEdit, next_edit)];
        let mut named = named.into_iter().filter_map(|(job, name)| Some((job, name?)));
        named
            .try_for_each(|(job, name)| self.formats.named(job, name, deployment).map(drop))
            .map_err(|cause| ModelError::Misconfigured { deployment: name.clone(), cause })
    }
}

impl Formats {
    /// `None` for an engine that is left to lay out the prompt.
    pub fn for_completions(&self, deployment: &Deployment) -> Result<Option<&Format>, String> {
        let name = match (&deployment.fim, deployment.api) {
            (Some(name), _) => name,
            (None, Api::Engine) => return Ok(None),
            (None, Api::Openai) => {
                self.inferred(Job::Fim, deployment).map_or("prefix", |it| &it.name)
            }
            (None, _) => "chat",
        };
        self.named(Job::Fim, name, deployment).map(Some)
    }

    pub fn for_next_edits(&self, deployment: &Deployment) -> Result<&Format, String> {
        let name = deployment.next_edit.as_deref().or_else(|| self.natural_edits(deployment));
        self.named(Job::NextEdit, name.unwrap_or("chat"), deployment)
    }

    /// One that was not told to makes them only if its model can, and at no cost.
    pub fn makes_next_edits(&self, deployment: &Deployment) -> bool {
        match deployment.next_edit.as_deref() {
            Some(name) => name != OFF,
            None if deployment.roles.contains(&Role::NextEdit) => true,
            None => !may_cost_money(deployment) && self.natural_edits(deployment).is_some(),
        }
    }

    /// The next-edit format that its model was trained on, or can follow as a base model.
    fn natural_edits(&self, deployment: &Deployment) -> Option<&str> {
        match deployment.api {
            Api::Engine => Some("sweep"),
            Api::Openai => {
                let base = || self.for_completions(deployment).ok()??.written.next_edit.as_deref();
                self.inferred(Job::NextEdit, deployment).map(|it| it.name.as_str()).or_else(base)
            }
            _ => None,
        }
    }

    /// By its address, or else by the longest part of its model's name that a format lists.
    fn inferred(&self, job: Job, deployment: &Deployment) -> Option<&Format> {
        let is_here = |place: &String| {
            deployment.base_url.as_ref().is_some_and(|url| match place.strip_prefix(':') {
                Some(port) => url.port().is_some_and(|it| port.parse() == Ok(it)),
                None => url.host_str() == Some(place),
            })
        };
        self.of(job).find(|format| format.written.hosts.iter().any(is_here)).or_else(|| {
            let model = deployment.model.as_ref()?.to_ascii_lowercase();
            let parts =
                self.of(job).flat_map(|it| it.written.models.iter().map(move |part| (part, it)));
            let found = parts.filter(|(part, _)| model.contains(*part));
            found.max_by_key(|(part, _)| part.len()).map(|(_, format)| format)
        })
    }

    fn named(&self, job: Job, name: &str, deployment: &Deployment) -> Result<&Format, String> {
        let setting = job.setting();
        let format = self.of(job).find(|format| format.name == name).ok_or_else(|| {
            let known = Vec::from_iter(self.of(job).map(|it| it.name.as_str())).join(", ");
            format!(
                "there is no `{setting}` format {name:?}; choose from {known}, or write \
                 prompts/{setting}_{name}.toml"
            )
        })?;
        let takes_text = matches!(deployment.api, Api::Openai | Api::Engine);
        if !takes_text && format.written.endpoint != Endpoint::Chat {
            return Err(format!("its `api` only chats, so it needs {setting} = \"chat\""));
        }
        Ok(format)
    }
}

/// A price says so. Without one, whatever is on another machine behind HTTPS is taken to be hosted.
pub fn may_cost_money(deployment: &Deployment) -> bool {
    let is_plain = deployment.base_url.as_ref().is_some_and(|url| url.scheme() == "http");
    deployment.price.input + deployment.price.output > 0.0 || !(is_local(deployment) || is_plain)
}
