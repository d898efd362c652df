//! Text in a Markdown code fence, which small models write far better than JSON strings.

use ibeam_models::ChatRequest;
use ibeam_protocol::agent::MergeRequest;
use ibeam_protocol::words::identifiers;

/// Room for what is added, on top of copying the region.
const SPARE_TOKENS: usize = 400;

pub(crate) struct Fenced {
    pub(crate) open: String,
    pub(crate) close: String,
    /// What the reply is begun with, and the rest of the text that it rewrites.
    lead: String,
    rest: String,
    expected_bytes: usize,
}

impl Fenced {
    pub(crate) fn new(path: &str, region: &str) -> Self {
        let indent = region.len() - region.trim_start().len();
        // A selection within one word has no start for the model to leave out.
        let has_space = region[indent..].contains(char::is_whitespace);
        let opener = if has_space { opener_bytes(region.trim()) } else { 0 };
        let (lead, rest) = region.split_at(indent + opener);
        Self::with_fence(path, longer_fence(region), lead, rest)
    }

    /// Begun with all that is certain, which leaves a small model the least to get wrong.
    pub(crate) fn for_merge(task: &MergeRequest) -> Self {
        let mut code = task.code.split_inclusive('\n');
        let mut lead: String = code.by_ref().take(task.kept_lines as usize).collect();
        let is_in_lead = |line: &&str| task.region_follows && task.region.contains(line);
        let rest: String = code.skip_while(is_in_lead).collect();
        if task.region_follows {
            lead.push_str(&task.region);
        }
        // Some providers refuse a prefill that ends in white space.
        let (lead, space) = lead.split_at(lead.trim_end().len());
        let close = longer_fence(&[task.code.as_str(), &task.region].concat());
        let mut fenced = Self::with_fence(&task.path, close, lead, &[space, &rest].concat());
        fenced.expected_bytes += task.region.len();
        fenced
    }

    fn with_fence(path: &str, close: String, lead: &str, rest: &str) -> Self {
        let extension = std::path::Path::new(path).extension().unwrap_or_default();
        Self {
            open: format!("{close}{}", extension.display()),
            close,
            lead: lead.to_owned(),
            rest: rest.to_owned(),
            expected_bytes: lead.len() + rest.len(),
        }
    }

    pub(crate) fn opening_text(&self) -> String {
        self.lead.clone()
    }

    /// Starts the reply for the model, which otherwise returns only the part that it changed.
    pub(crate) fn constrain(&self, request: &mut ChatRequest) {
        request.prefill = Some(format!("{}\n{}", self.open, self.lead));
        request.prediction = Some(self.rest.clone());
        request.stop = vec![format!("\n{}", self.close)];
        request.max_tokens = u32::try_from(self.expected_bytes / 2 + SPARE_TOKENS).ok();
    }

    /// Of a reply that was constrained.
    pub(crate) fn body(&self, said: &str) -> String {
        format!("{}{said}", self.lead)
    }

    /// Of a reply that was not, and so may have words around its fence, or no fence.
    pub(crate) fn found_in(&self, said: &str) -> String {
        let is_fence = |line: &&str| line.starts_with(&self.close);
        let mut lines = said.split_inclusive('\n');
        match lines.find(is_fence) {
            Some(_) => lines.take_while(|line| !is_fence(line)).collect(),
            None => said.to_owned(),
        }
    }
}

/// How much of `text` is written for the model, which then can't change it: up to the end of the
/// first name. So it is never a number, the value in `key=value`, or all that there is.
fn opener_bytes(text: &str) -> usize {
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    let end = identifiers(word).next().map_or(word.len(), |name| {
        let start = word.find(name).unwrap_or_default();
        if name.starts_with(char::is_numeric) { start } else { start + name.len() }
    });
    if end < text.len() { end } else { 0 }
}

/// One that nothing in `text` can close.
fn longer_fence(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    "`".repeat(3.max(longest_run.unwrap_or(0) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_begun_with_no_more_than_the_first_name() {
        for (region, lead) in [
            ("    def area(r):\n        pass\n", "    def"),
            ("# Demo\n", "#"),
            ("PORT=8080\nHOST=a\n", "PORT"),
            ("\t\"größe\":1,\n", "\t\"größe"),
            ("retry(3)\n", "retry"),
            ("1.2.3\n", ""),
            ("[80,443]\n", "["),
            ("  production\n", "  "),
            ("old_name(x)", ""),
            ("\"hello\"", ""),
            ("", ""),
        ] {
            let fenced = Fenced::new("a", region);
            assert_eq!(fenced.opening_text(), lead, "{region:?}");
            assert_eq!(fenced.body(&fenced.rest), region);
        }
    }
}
