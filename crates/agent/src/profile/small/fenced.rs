//! Text in a Markdown code fence, which small models write far better than JSON strings.

use ibeam_models::ChatRequest;

/// Room for what is added, on top of copying the region.
const SPARE_TOKENS: usize = 400;

pub(super) struct Fenced {
    pub(super) open: String,
    pub(super) close: String,
    first_word: String,
    region_bytes: usize,
}

impl Fenced {
    pub(super) fn new(path: &str, region: &str) -> Self {
        let longest_run = region.split(|character| character != '`').map(str::len).max();
        let close = "`".repeat(3.max(longest_run.unwrap_or(0) + 1));
        let extension = std::path::Path::new(path).extension().unwrap_or_default();
        let indent = region.len() - region.trim_start().len();
        let word = region[indent..].find(char::is_whitespace).unwrap_or(0);
        Self {
            open: format!("{close}{}", extension.display()),
            close,
            first_word: region[..indent + word].to_owned(),
            region_bytes: region.len(),
        }
    }

    pub(super) fn opening_text(&self) -> String {
        self.first_word.clone()
    }

    /// Starts the reply for the model, which otherwise returns only the part that it changed.
    pub(super) fn constrain(&self, request: &mut ChatRequest) {
        request.prefill = Some(format!("{}\n{}", self.open, self.first_word));
        request.stop = vec![format!("\n{}", self.close)];
        request.max_tokens = u32::try_from(self.region_bytes / 2 + SPARE_TOKENS).ok();
    }

    pub(super) fn body(&self, said: &str) -> String {
        format!("{}{said}", self.first_word)
    }
}
