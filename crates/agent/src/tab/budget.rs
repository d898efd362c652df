//! How much context is worth a model's time.

use ibeam_host::settings::{Api, Deployment, Profile};
use ibeam_models::is_local;
use ibeam_protocol::tab::Snippet;

/// On the low side for code, so that a prompt within its budget is within the window.
const BYTES_PER_TOKEN: u32 = 3;
/// Of a window, for the reply, what was typed lately and the format's own words.
const SPARE_TOKENS: u32 = 512;

/// In bytes.
#[derive(Clone, Copy)]
pub struct Budget {
    pub prefix: u32,
    pub suffix: u32,
    pub snippets: u32,
}

impl Budget {
    /// About 1,000 tokens, which a processor reads in a second or two.
    const PROCESSOR: Self = Self { prefix: 2200, suffix: 500, snippets: 800 };
    /// A laptop's graphics processor, perhaps.
    const THIS_MACHINE: Self = Self { prefix: 4000, suffix: 1200, snippets: 2400 };
    const SERVER: Self = Self { prefix: 8000, suffix: 2400, snippets: 6000 };

    pub fn of(deployment: &Deployment) -> Self {
        match deployment.profile {
            Some(Profile::Small) => Self::PROCESSOR,
            Some(Profile::Standard) => Self::SERVER,
            None if deployment.api == Api::Engine => Self::PROCESSOR,
            None if is_local(deployment) => Self::THIS_MACHINE,
            None => Self::SERVER,
        }
    }

    /// For a deployment that takes over a prompt which was made for one far quicker.
    pub fn cut<'a>(
        self,
        snippets: &'a [Snippet],
        prefix: &'a str,
        suffix: &'a str,
    ) -> (&'a [Snippet], &'a str, &'a str) {
        if size(snippets) + prefix.len() + suffix.len() <= 2 * self.total() as usize {
            return (snippets, prefix, suffix);
        }
        let start = prefix.ceil_char_boundary(prefix.len().saturating_sub(self.prefix as usize));
        (&[], &prefix[start..], &suffix[..suffix.floor_char_boundary(self.suffix as usize)])
    }

    fn total(self) -> u32 {
        self.prefix + self.suffix + self.snippets
    }

    pub fn within(self, window_tokens: u32) -> Self {
        let tokens = window_tokens.saturating_sub(SPARE_TOKENS).max(window_tokens / 2);
        let total = self.total();
        let room = tokens.saturating_mul(BYTES_PER_TOKEN).min(total);
        let share = |bytes: u32| bytes * room / total;
        Self {
            prefix: share(self.prefix),
            suffix: share(self.suffix),
            snippets: share(self.snippets),
        }
    }
}

pub fn size(snippets: &[Snippet]) -> usize {
    snippets.iter().map(|snippet| snippet.text.len()).sum()
}
