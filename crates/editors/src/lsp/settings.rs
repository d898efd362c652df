//! The settings that an editor sends, under `ibeam`.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    pub tab: Tab,
    pub next_edit: NextEdit,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Tab {
    pub enabled: bool,
    pub disabled_languages: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct NextEdit {
    pub enabled: bool,
}

impl Default for Tab {
    fn default() -> Self {
        Self { enabled: true, disabled_languages: Vec::new() }
    }
}

impl Default for NextEdit {
    fn default() -> Self {
        Self { enabled: true }
    }
}

impl Tab {
    pub fn covers(&self, language: &str) -> bool {
        self.enabled && !self.disabled_languages.iter().any(|it| it.eq_ignore_ascii_case(language))
    }
}
