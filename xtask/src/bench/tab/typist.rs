//! Turns real files into the keystrokes of someone who types a few of their lines again.

use std::time::Duration;

use anyhow::ensure;

const LINES: usize = 3;
/// So that there is as much text above the cursor as anyone would send.
const BYTES_ABOVE: usize = 4000;
/// About 80 words a minute.
const MEDIAN_GAP: Duration = Duration::from_millis(150);
const TYPO_CHANCE: f64 = 0.03;
const PAUSE_CHANCE: f64 = 0.08;

/// A file with some lines taken out at `start`, and the keys that put them back.
pub struct Passage {
    pub path: String,
    pub text: String,
    pub start: usize,
    pub typed: String,
    pub strokes: Vec<Stroke>,
}

pub struct Stroke {
    pub key: Key,
    pub then: Then,
}

pub enum Key {
    Type(String),
    Backspace,
}

pub enum Then {
    GoesOn(Duration),
    /// Waits for a suggestion, of which this would be the right one.
    Pauses {
        rest_of_line: String,
    },
}

/// One from each of several files, given by path and text, with about this many pauses in all.
pub fn passages(
    files: Vec<(String, String)>,
    seed: u64,
    pauses: usize,
) -> anyhow::Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for passage in passages_of(files, seed, LINES) {
        passages.push(passage);
        if passages.iter().map(Passage::pauses).sum::<usize>() >= pauses {
            break;
        }
    }
    ensure!(!passages.is_empty(), "no file is long enough to type in");
    Ok(passages)
}

/// One of so many lines from each file that has them.
pub fn passages_of(
    mut files: Vec<(String, String)>,
    seed: u64,
    length: usize,
) -> impl Iterator<Item = Passage> {
    let mut random = fastrand::Rng::with_seed(seed);
    random.shuffle(&mut files);
    files.into_iter().filter_map(move |(path, text)| Passage::of(&path, &text, length, &mut random))
}

/// One character, or Enter with the indentation that an editor adds.
pub fn key_length(rest: &str) -> usize {
    if rest.starts_with('\n') { rest.len() - rest.trim_start().len() } else { 1 }
}

impl Passage {
    fn of(path: &str, whole: &str, length: usize, random: &mut fastrand::Rng) -> Option<Self> {
        let lines: Vec<_> = whole.split_inclusive('\n').collect();
        let (mut candidates, mut offset, mut run, mut in_prose) = (Vec::new(), 0, 0, false);
        for (number, line) in lines.iter().enumerate() {
            let quotes = line.matches("\"\"\"").count();
            run = if !in_prose && quotes == 0 && is_code(line) { run + 1 } else { 0 };
            in_prose ^= quotes % 2 == 1;
            offset += line.len();
            if run >= length && offset > BYTES_ABOVE {
                candidates.push((number + 1 - length, offset));
            }
        }
        let (first, end) = random.choice(candidates)?;
        let typed = lines[first..first + length].concat();
        let start = end - typed.trim_start().len();
        let text = [&whole[..start], &whole[end - 1..]].concat();
        let (typed, strokes) = (typed.trim().to_owned(), strokes(typed.trim(), random));
        Some(Self { path: path.to_owned(), text, start, typed, strokes })
    }

    pub fn pauses(&self) -> usize {
        self.strokes.iter().filter(|it| matches!(it.then, Then::Pauses { .. })).count()
    }
}

fn is_code(line: &str) -> bool {
    let text = line.trim();
    let is_comment = ["#", "//", "/*", "*"].iter().any(|opening| text.starts_with(opening));
    (1..=100).contains(&text.len()) && !is_comment && line.is_ascii() && line.ends_with('\n')
}

fn strokes(mut rest: &str, random: &mut fastrand::Rng) -> Vec<Stroke> {
    let mut strokes = Vec::new();
    while !rest.is_empty() {
        if random.f64() < TYPO_CHANCE {
            let wrong = random.usize(1..=3);
            let slips: Vec<_> = (0..wrong).map(|_| Key::Type(random.lowercase().into())).collect();
            for key in slips.into_iter().chain((0..wrong).map(|_| Key::Backspace)) {
                strokes.push(Stroke { key, then: Then::GoesOn(gap(random)) });
            }
            pause_by_chance(&mut strokes, rest, random);
        }
        let length = key_length(rest);
        let key = Key::Type(rest[..length].to_owned());
        strokes.push(Stroke { key, then: Then::GoesOn(gap(random)) });
        rest = &rest[length..];
        pause_by_chance(&mut strokes, rest, random);
    }
    strokes
}

/// Not at a line's end, where silence would be right.
fn pause_by_chance(strokes: &mut [Stroke], rest: &str, random: &mut fastrand::Rng) {
    let rest_of_line = rest.lines().next().unwrap_or_default().trim_end().to_owned();
    if let Some(last) = strokes.last_mut()
        && !rest_of_line.is_empty()
        && random.f64() < PAUSE_CHANCE
    {
        last.then = Then::Pauses { rest_of_line };
    }
}

/// From half the median to twice it.
fn gap(random: &mut fastrand::Rng) -> Duration {
    MEDIAN_GAP.mul_f64((random.f64() + random.f64() - 1.0).exp2())
}
