//! Simple edits to real functions, made by rule, each with an instruction. They stand in for a
//! team's commits.

use std::collections::HashSet;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;

const MAX_BYTES: usize = 520;
const LINES: std::ops::RangeInclusive<usize> = 4..=14;

pub struct Edit {
    pub path: String,
    pub before: String,
    pub after: String,
    pub instruction: String,
    /// Whether it is worded as no example for training is.
    pub is_new_wording: bool,
}

/// The new text, and four ways to ask for it, of which the last is never trained on.
type Made = Option<(String, [String; 4])>;

struct Function<'a> {
    name: &'a str,
    text: &'a str,
    /// One that it doesn't use.
    word: &'a str,
}

macro_rules! pattern {
    ($source:literal) => {{
        static COMPILED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($source).ok());
        COMPILED.as_ref()?
    }};
}

/// At most one for each function, with the kinds taking turns.
pub fn edits(package: &str, files: &[(String, String)], count: usize, is_test: bool) -> Vec<Edit> {
    let kinds =
        [number, string, flag, operator, function_name, variable, parameter, deletion, insertion];
    let (mut random, mut names) = (Rng::with_seed(1), HashSet::new());
    let mut all = Vec::from_iter(files.iter().flat_map(|(_, text)| functions(text)));
    all.retain(|(name, _)| !name.starts_with("test") && names.insert(name.to_lowercase()));
    random.shuffle(&mut all);
    let words = Vec::from_iter(all.iter().map(|(name, _)| name.trim_matches('_').to_owned()));
    let mut edits = Vec::new();
    for kind in kinds.iter().cycle().take(count) {
        let made = all.iter().enumerate().find_map(|(number, (name, text))| {
            let word = random.choice(&words).filter(|it| it.len() < 16 && !text.contains(*it))?;
            Some((number, kind(&Function { name, text, word }, &mut random)?))
        });
        let Some((number, (after, wordings))) = made else { continue };
        let ((name, before), wording) =
            (all.remove(number), random.usize(..3 + usize::from(is_test)));
        let (path, instruction) = (format!("{package}/{name}.py"), wordings[wording].clone());
        edits.push(Edit { path, before, after, instruction, is_new_wording: wording == 3 });
    }
    edits
}

/// The short ones with their names, moved to the margin and without their docstrings.
fn functions(text: &str) -> Vec<(String, String)> {
    let lines = Vec::from_iter(text.lines());
    let function = |(start, header): (usize, &&str)| {
        let name = pattern!(r"^ *def ([a-zA-Z]\w+)\(.*:$").captures(header)?[1].to_owned();
        let inside = lines[start + 1..].iter().filter(|line| !line.trim().is_empty());
        let body = inside.take_while(|line| indent(line) > indent(header));
        let whole =
            [header].into_iter().chain(body).map(|it| format!("{}\n", &it[indent(header)..]));
        let whole =
            pattern!(r#"(?s)\n +r?""".*?""""#).replace(&whole.collect::<String>(), "").into_owned();
        let fits = whole.len() <= MAX_BYTES && LINES.contains(&whole.lines().count());
        (fits && whole.is_ascii() && !whole.contains("\"\"\"")).then_some((name, whole))
    };
    lines.iter().enumerate().filter_map(function).collect()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

impl Function<'_> {
    /// A match that occurs just once.
    fn only(&self, pattern: &Regex, random: &mut Rng) -> Option<&str> {
        let found = pattern.find_iter(self.text).map(|it| it.as_str());
        random.choice(Vec::from_iter(found.filter(|it| self.text.matches(it).count() == 1)))
    }

    fn swap(&self, old: &str, new: &str) -> Made {
        let (name, text, old, new) =
            (self.name, self.text.replace(old, new), old.trim(), new.trim());
        let wordings = [
            format!("Change {old} to {new} in {name}"),
            format!("In {name}, use {new} instead of {old}"),
            format!("{name}: replace `{old}` with `{new}`"),
            format!("The {old} in {name} should be {new}"),
        ];
        Some((text, wordings))
    }
}

fn number(it: &Function<'_>, random: &mut Rng) -> Made {
    let old = it.only(pattern!(r"\b\d+\b"), random)?;
    it.swap(old, &Some(random.u32(2..200).to_string()).filter(|new| new != old)?)
}

fn string(it: &Function<'_>, random: &mut Rng) -> Made {
    let old = it.only(pattern!(r#""\w[\w ]{2,20}"|'\w[\w ]{2,20}'"#), random)?;
    it.swap(old, &format!("{0}{1}{0}", &old[..1], it.word.replace('_', " ")))
}

fn flag(it: &Function<'_>, random: &mut Rng) -> Made {
    let old = it.only(pattern!(r"\b(True|False)\b"), random)?;
    it.swap(old, if old == "True" { "False" } else { "True" })
}

fn operator(it: &Function<'_>, random: &mut Rng) -> Made {
    let old = it.only(pattern!(r" (==|!=|<=|>=|<|>) "), random)?;
    let new =
        random.choice([" == ", " != ", " <= ", " >= ", " < ", " > "]).filter(|new| *new != old)?;
    it.swap(old, new)
}

fn function_name(&Function { name, text, word }: &Function<'_>, _: &mut Rng) -> Made {
    let wordings = [
        format!("Rename {name} to {word}"),
        format!("Rename the function `{name}` to `{word}`"),
        format!("Use {word} as the name of {name}"),
        format!("{name} should be called {word}"),
    ];
    (text.matches(name).count() == 1).then(|| (text.replace(name, word), wordings))
}

fn variable(&Function { name, text, word }: &Function<'_>, _: &mut Rng) -> Made {
    let old = &pattern!(r"\n +([a-z]\w{2,}) = ").captures(text)?[1];
    let whole_word = Regex::new(&format!(r#"[ (\[{{]{old}\b[^=]"#)).ok()?;
    let uses = text.matches(old).count();
    let wordings = [
        format!("Rename {old} to {word} in {name}"),
        format!("In {name}, rename the variable `{old}` to `{word}`"),
        format!("{name}: use the name {word} for {old}"),
        format!("The variable {old} in {name} should be called {word}"),
    ];
    let is_plain = (2..=3).contains(&uses) && whole_word.find_iter(text).count() == uses;
    is_plain.then(|| (text.replace(old, word), wordings))
}

fn parameter(&Function { name, text, word }: &Function<'_>, random: &mut Rng) -> Made {
    let header = text.lines().next().filter(|it| !it.contains('*') && !it.contains("()"))?;
    let added = format!("{word}={}", random.choice(["None", "False", "True", "0", "1"])?);
    let wordings = [
        format!("Add a last parameter {added} to {name}"),
        format!("Give {name} a final parameter `{added}`"),
        format!("{name}: append {added} to the parameters"),
        format!("{name} should also take {added}, as its last argument"),
    ];
    let (start, rest) = text.split_at(header.rfind(')')?);
    Some((format!("{start}, {added}{rest}"), wordings))
}

fn deletion(it: &Function<'_>, random: &mut Rng) -> Made {
    let line =
        it.only(pattern!(r"\n    (# .{5,50}|[\w.]+( = |\()[^\n]{1,40}[\w)\]])\n"), random)?;
    let (name, code) = (it.name, line.trim());
    let wordings = [
        format!("Delete the line `{code}` from {name}"),
        format!("In {name}, remove `{code}`"),
        format!("{name}: drop {code}"),
        format!("{name} no longer needs the line `{code}`"),
    ];
    Some((it.text.replace(line, "\n"), wordings))
}

fn insertion(&Function { name, text, word }: &Function<'_>, random: &mut Rng) -> Made {
    let code = random.choice([
        format!("{word}()"),
        format!("print(\"{word}\")"),
        format!("{word} = 0"),
    ])?;
    let wordings = [
        format!("Add `{code}` as the first line of {name}"),
        format!("At the start of {name}, insert {code}"),
        format!("{name}: put `{code}` at the top of the body"),
        format!("{name} should begin with the line `{code}`"),
    ];
    Some((text.replacen('\n', &format!("\n    {code}\n"), 1), wordings))
}
