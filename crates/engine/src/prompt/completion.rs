//! Lays out a text to be completed, with the model's own tokens for filling in the middle.

use llama_cpp_2::token::LlamaToken;
use serde::Deserialize;

use crate::generate::Refusal;
use crate::model::Model;

/// Models were shown a name here, and any will do.
const REPOSITORY_NAME: &str = "project\n";

pub(crate) struct Document {
    pub prefix: Vec<Segment>,
    /// Without it, the prefix is simply continued.
    pub suffix: Option<String>,
    /// What the reply has already begun with.
    pub middle: String,
    pub filename: Option<String>,
    pub related: Vec<Related>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Segment {
    Text(String),
    /// The spelling of one of the model's special tokens.
    Marker(String),
}

/// Part of another file.
#[derive(Deserialize)]
pub(crate) struct Related {
    #[serde(default)]
    filename: String,
    text: String,
}

/// Text is held until a marker ends it, so that it is cut into tokens as a whole.
struct Layout<'a> {
    model: &'a Model,
    tokens: Vec<LlamaToken>,
    text: String,
}

impl Document {
    /// The tokens up to the last marker, and the text after it.
    pub fn lay_out(self, model: &Model) -> Result<(Vec<LlamaToken>, String), Refusal> {
        let vocab = model.weights.vocab();
        let tokens = Vec::from_iter(vocab.should_add_bos().then(|| vocab.bos()));
        let mut layout = Layout { model, tokens, text: String::new() };
        let suffix = self.suffix.filter(|_| model.fills_middle());
        if suffix.is_some() {
            layout.open(&self.related, self.filename.as_deref());
        }
        for segment in self.prefix {
            match segment {
                Segment::Text(text) => layout.text += &text,
                Segment::Marker(marker) => layout.mark(special_token(model, &marker)?),
            }
        }
        if let Some(suffix) = suffix {
            layout.mark(vocab.fim_suf());
            layout.text = suffix;
            layout.mark(vocab.fim_mid());
        }
        layout.text += &self.middle;
        // A model needs something to follow, and a file starts as a line does.
        if layout.tokens.is_empty() && layout.text.trim_ascii().is_empty() {
            layout.tokens = model.text_tokens("\n");
        }
        Ok((layout.tokens, layout.text))
    }
}

impl Layout<'_> {
    /// Everything up to the prefix.
    fn open(&mut self, related: &[Related], filename: Option<&str>) {
        let vocab = self.model.weights.vocab();
        let files = related.iter().map(|it| format!("{}\n{}\n", it.filename, it.text.trim_end()));
        if vocab.fim_sep().0 < 0 {
            self.mark(vocab.fim_pre());
            return self.text.extend(files.map(|file| file + "\n"));
        }
        if filename.is_some() || !related.is_empty() {
            if vocab.fim_rep().0 >= 0 {
                self.mark(vocab.fim_rep());
                self.text += REPOSITORY_NAME;
            }
            for file in files.chain([format!("{}\n", filename.unwrap_or("file"))]) {
                self.mark(vocab.fim_sep());
                self.text = file;
            }
        }
        self.mark(vocab.fim_pre());
    }

    fn mark(&mut self, marker: LlamaToken) {
        self.tokens.extend(self.model.text_tokens(&std::mem::take(&mut self.text)));
        self.tokens.push(marker);
    }
}

fn special_token(model: &Model, marker: &str) -> Result<LlamaToken, Refusal> {
    match model.weights.vocab().tokenize(marker.as_bytes(), false, true)[..] {
        [token] => Ok(token),
        _ => Err(Refusal::Invalid(format!(
            "{} has no token for the marker {:?}; choose the prompt format that it was trained on",
            model.name,
            marker.chars().take(40).collect::<String>()
        ))),
    }
}
