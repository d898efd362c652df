//! The formats of Tab's prompts: one TOML file each, which holds templates.

use std::collections::BTreeMap;

use ibeam_models::completion::{Bounds, Form, Part};
use ibeam_protocol::tab::{Change, CompleteRequest, NextEditRequest, Snippet};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde::Deserialize;
use toml::Spanned;

use super::markers::Markers;
use super::variables::{self, Variables};
use crate::PromptError;

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Fim,
    NextEdit,
}

impl Job {
    /// A deployment's setting that names a format, and the start of that format's file name.
    pub fn setting(self) -> &'static str {
        match self {
            Self::Fim => "fim",
            Self::NextEdit => "next_edit",
        }
    }

    fn of_file(file: &str) -> Option<(Self, &str)> {
        let stem = file.strip_suffix(".toml")?;
        let name = |job: Self| Some((job, stem.strip_prefix(job.setting())?.strip_prefix('_')?));
        name(Self::Fim).or_else(|| name(Self::NextEdit))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Endpoint {
    #[default]
    Completions,
    Fim,
    Chat,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Written {
    /// Parts of the names of the models that it suits.
    #[serde(default)]
    pub models: Vec<String>,
    /// The hosts, or `:PORT`s, that it suits whatever their model.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The format in which its models can make next edits too.
    pub next_edit: Option<String>,
    #[serde(default)]
    pub endpoint: Endpoint,
    #[serde(default)]
    markers: Vec<Spanned<String>>,
    start: Option<String>,
    #[serde(default)]
    stop: Vec<String>,
    #[serde(default)]
    system: String,
    prompt: Spanned<String>,
    suffix: Option<Spanned<String>>,
}

pub struct Format {
    pub job: Job,
    pub name: String,
    pub written: Written,
    pub takes_suffix: bool,
    pub takes_snippets: bool,
    /// Also the name of its prompt's template.
    file: String,
    suffix_template: Option<String>,
}

impl Format {
    pub fn bounds(&self, one_line: bool) -> Bounds<'_> {
        Bounds { start: self.written.start.as_deref(), stop: &self.written.stop, one_line }
    }
}

pub struct Formats {
    all: Vec<Format>,
    templates: Environment<'static>,
    /// Where each template begins: its file, and the lines before it.
    places: BTreeMap<String, (String, usize)>,
    markers: Markers,
    /// Stands on both sides of the templates' own markers. It is never sent, so no text holds it.
    divider: String,
}

impl Formats {
    pub fn takes(file: &str) -> bool {
        Job::of_file(file).is_some()
    }

    /// `sources` has each file's name and text.
    pub fn new(sources: &BTreeMap<&str, String>) -> Result<Self, PromptError> {
        let mut templates = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
        templates.set_syntax(syntax?);
        templates.set_fuel(Some(crate::fuel::FUEL));
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("whole_lines", variables::whole_lines);
        templates.add_filter("comment", variables::comment);
        let divider = format!("\u{1}{:x}", fastrand::u64(..));
        let (all, places, markers) = Default::default();
        let mut formats = Self { all, templates, places, markers, divider };

        let mut unread = Vec::new();
        for (&file, source) in sources {
            unread.extend(formats.parse(file, source)?.map(|format| (format, source)));
        }
        for (format, source) in &unread {
            formats.compile(&format.file, format, &format.written.prompt, source)?;
            if let Some((name, text)) =
                format.suffix_template.as_ref().zip(format.written.suffix.as_ref())
            {
                formats.compile(name, format, text, source)?;
            }
        }
        for (mut format, _) in unread {
            formats.try_out(&mut format)?;
            formats.all.push(format);
        }
        Ok(formats)
    }

    fn parse(&mut self, file: &str, source: &str) -> Result<Option<Format>, PromptError> {
        let Some((job, name)) = Job::of_file(file) else { return Ok(None) };
        let mistake = |offset: usize, cause: &str| PromptError {
            name: file.to_owned(),
            line: 1 + lines_before(source, offset),
            cause: cause.to_owned(),
        };
        let mut written: Written = toml::from_str(source)
            .map_err(|error| mistake(error.span().map_or(0, |it| it.start), error.message()))?;
        if let Some(odd) = written.markers.iter().find(|it| !self.markers.declare(it.get_ref())) {
            return Err(mistake(odd.span().start, "a marker must begin with < or ["));
        }
        written.stop.retain(|stop| !stop.is_empty());
        written.models.iter_mut().for_each(|part| part.make_ascii_lowercase());
        Ok(Some(Format {
            job,
            name: name.to_owned(),
            file: file.to_owned(),
            suffix_template: written.suffix.is_some().then(|| format!("{file} suffix")),
            written,
            takes_suffix: false,
            takes_snippets: false,
        }))
    }

    fn compile(
        &mut self,
        name: &str,
        format: &Format,
        text: &Spanned<String>,
        source: &str,
    ) -> Result<(), PromptError> {
        let (template, divider) = (text.get_ref(), &self.divider);
        let (mut divided, mut done) = (String::new(), 0);
        for marker in self.markers.find_in(template) {
            if let Some(before) = template.get(done..marker.start) {
                done = marker.end;
                divided.extend([before, divider, &template[marker], divider]);
            }
        }
        divided.push_str(&template[done..]);
        // TOML drops a line end that follows the opening quotes.
        let lines = lines_before(source, text.span().start + "'''\n".len());
        self.places.insert(name.to_owned(), (format.file.clone(), lines));
        self.templates.add_template_owned(name.to_owned(), divided).map_err(|it| self.place(it))
    }

    /// A misspelt variable shows only when rendered. So does which parts of a request it uses.
    fn try_out(&self, format: &mut Format) -> Result<(), PromptError> {
        let [suffix, text] = ["\u{2}suffix", "\u{2}snippet"].map(str::to_owned);
        let snippets = vec![Snippet { text: text.clone(), ..Snippet::default() }];
        let variables = match format.job {
            Job::Fim => CompleteRequest { snippets, suffix: suffix.clone(), ..Default::default() }
                .variables(),
            Job::NextEdit => {
                let changes = vec![Change::default()];
                NextEditRequest { snippets, changes, ..Default::default() }.variables()
            }
        };
        let names = [&format.file].into_iter().chain(&format.suffix_template);
        let sent: String = names.map(|it| self.render(it, &variables)).collect::<Result<_, _>>()?;
        (format.takes_suffix, format.takes_snippets) =
            (sent.contains(&suffix), sent.contains(&text));
        Ok(())
    }

    pub fn of(&self, job: Job) -> impl Iterator<Item = &Format> {
        self.all.iter().filter(move |format| format.job == job)
    }

    /// The engine is told which parts are markers. For any other server the text is defused.
    pub fn form(
        &self,
        format: &Format,
        variables: &Value,
        is_engine: bool,
    ) -> Result<Form<'static>, PromptError> {
        let rendered = self.render(&format.file, variables)?;
        let (endpoint, system) = (format.written.endpoint, &format.written.system);
        if is_engine && endpoint != Endpoint::Chat {
            let part = |(is_marker, text): (bool, &str)| match is_marker {
                true => Part::Marker(text.to_owned()),
                false => Part::Text(text.to_owned()),
            };
            return Ok(Form::Parts(self.parts(&rendered).map(part).collect()));
        }
        let prompt = self.defused(&rendered);
        let suffix = format.suffix_template.as_ref().map(|name| self.render(name, variables));
        let suffix = suffix.transpose()?.map(|suffix| self.defused(&suffix));
        Ok(match endpoint {
            Endpoint::Completions => Form::Text { prompt, suffix },
            Endpoint::Fim => Form::Fim { prompt, suffix },
            Endpoint::Chat => Form::Chat { system: system.clone(), prompt },
        })
    }

    /// Comes after rendering, since a marker may lie across two variables.
    fn defused(&self, rendered: &str) -> String {
        let mut prompt = String::with_capacity(rendered.len());
        for (is_marker, text) in self.parts(rendered) {
            prompt.push_str(&if is_marker { text.into() } else { self.markers.defuse(text) });
        }
        prompt
    }

    /// Each with whether it is a marker.
    fn parts<'a>(&'a self, rendered: &'a str) -> impl Iterator<Item = (bool, &'a str)> {
        let parts = [false, true].into_iter().cycle().zip(rendered.split(&self.divider));
        parts.filter(|(_, text)| !text.is_empty())
    }

    fn render(&self, name: &str, variables: &Value) -> Result<String, PromptError> {
        let template = self.templates.get_template(name);
        template.and_then(|it| it.render(variables.clone())).map_err(|error| self.place(error))
    }

    fn place(&self, error: minijinja::Error) -> PromptError {
        let mut error = PromptError::from(error);
        if let Some((file, lines)) = self.places.get(&error.name) {
            (error.name, error.line) = (file.clone(), lines + error.line);
        }
        error
    }
}

fn lines_before(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
