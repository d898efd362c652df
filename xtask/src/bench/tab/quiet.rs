//! A simulated typist teaches a shared server when to stay quiet, with the real 135M model. Then it
//! types other packages' code, with the filter and without.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use ibeam_testkit::{Editor, Sandbox, Service, lasting_address};
use rustix::process::Signal;

use super::editor::Typing;
use super::replay::Contender;
use super::typist::{self, Key, Passage};
use crate::bench::TINIEST_MODEL;
use crate::build;
use crate::corpus::{HELD_OUT, TRAINED_ON, Wheel};

const LINES: usize = 10;
/// From each package.
const PASSAGES_TO_LEARN: usize = 20;
const PASSAGES_TO_TEST: usize = 16;
/// After a key. After taking a suggestion, the typist always looks for the next.
const LOOK_CHANCE: f64 = 0.25;
const WHOLE_CHANCE: f64 = 0.9;
const WORDS_CHANCE: f64 = 0.5;
const SHORTEST_WORDS: usize = 4;
/// An editor gathers its reports for three seconds.
const REPORTING: Duration = Duration::from_secs(4);

const MOST_SHOWN: f64 = 0.8;
const LEAST_KEPT: f64 = 0.95;

#[derive(Debug, Default)]
struct Tally {
    shown: usize,
    taken: usize,
    characters: usize,
}

pub fn run() -> anyhow::Result<()> {
    let (program, _) = (build::program()?, build::engine()?);
    let (host, address) = (Sandbox::new(&program), lasting_address());
    host.configure(&format!(
        "[[deployment]]\nname = 'tab'\napi = 'engine'\nmodel = '{TINIEST_MODEL}'\nroles = ['tab']"
    ));
    let serve = host.command(&["serve", "--listen", &address.to_string()]);
    let mut server = Service::start(address, serve, Signal::KILL);
    let replay = |team: &str, packages: &[Wheel], passages| {
        let token = host.ibeam(&["token", "create", "typist", "--team", team]).succeeded().stdout;
        type_packages(&program, (address, token.trim()), packages, passages)
    };

    println!("Learned from {:?}", replay("learners", &TRAINED_ON, PASSAGES_TO_LEARN)?);
    server.signal(Signal::TERM);
    server.wait();
    server.restart();
    let (filter, began) =
        (host.home().join("server/objects/filters.v1/learners/1.json"), Instant::now());
    while !filter.exists() {
        ensure!(began.elapsed().as_secs() < 30, "the server adopted no filter");
        std::thread::sleep(Duration::from_millis(100));
    }
    let verdict: serde_json::Value = serde_json::from_slice(&std::fs::read(&filter)?)?;
    println!("On the later of {} events: {}\n", verdict["events"], verdict["record"]);

    let plain = replay("others", &HELD_OUT, PASSAGES_TO_TEST)?;
    let quiet = replay("learners", &HELD_OUT, PASSAGES_TO_TEST)?;
    ensure!(!filter.with_file_name("2.json").exists(), "it learned from the held-out packages");
    println!("| | Shown | Taken | Characters accepted |\n|---|--:|--:|--:|");
    for (name, Tally { shown, taken, characters }) in [("No filter", &plain), ("Filter", &quiet)] {
        println!("| {name} | {shown} | {taken} | {characters} |");
    }
    let shown = quiet.shown as f64 / plain.shown as f64;
    let kept = quiet.characters as f64 / plain.characters as f64;
    println!("\nIt shows {shown:.3} of the suggestions, and keeps {kept:.3} of the characters.");
    ensure!(shown <= MOST_SHOWN && kept >= LEAST_KEPT, "it must show 0.8 and keep 0.95");
    Ok(())
}

fn type_packages(
    program: &Path,
    (server, token): (std::net::SocketAddr, &str),
    packages: &[Wheel],
    count: usize,
) -> anyhow::Result<Tally> {
    let (mut client, mut passages) = (Sandbox::new(program), Vec::new());
    client.connect(server, token);
    for package in packages {
        passages.extend(typist::passages_of(package.python_files()?, 1, LINES).take(count));
    }
    fastrand::Rng::with_seed(1).shuffle(&mut passages);
    let (mut typing, mut tally) = (Typing::new(Editor::ready(&client)), Tally::default());
    for passage in &passages {
        client.write(&passage.path, &passage.text);
        typing.open(passage)?;
        type_passage(&mut typing, passage, &mut tally)?;
        typing.close()?;
    }
    std::thread::sleep(REPORTING);
    Ok(tally)
}

fn type_passage(typing: &mut Typing, passage: &Passage, tally: &mut Tally) -> anyhow::Result<()> {
    let (mut rest, mut looks) = (passage.typed.as_str(), false);
    while !rest.is_empty() {
        // By the place alone, so that two replays differ only in what the filter hides.
        let happens = |what: &str, chance: f64| {
            let mut hasher = DefaultHasher::new();
            (rest, what).hash(&mut hasher);
            fastrand::Rng::with_seed(hasher.finish()).f64() < chance
        };
        let mut taken = 0;
        if looks || happens("look", LOOK_CHANCE) {
            typing.ask();
            let suggestion = typing.suggestion()?;
            let words = right_words(&suggestion, rest);
            taken = match rest.starts_with(&suggestion) {
                true if happens("take", WHOLE_CHANCE) => suggestion.len(),
                false if words >= SHORTEST_WORDS && happens("take", WORDS_CHANCE) => words,
                _ => 0,
            };
            tally.shown += usize::from(!suggestion.is_empty());
        }
        // One character can't be told from typing it.
        looks = taken > 1;
        if looks {
            (tally.taken, tally.characters) = (tally.taken + 1, tally.characters + taken);
        }
        let (now, later) = rest.split_at(if looks { taken } else { typist::key_length(rest) });
        typing.edit(&Key::Type(now.to_owned()));
        rest = later;
    }
    Ok(())
}

/// The length of the suggestion's first words that are right.
fn right_words(suggestion: &str, wanted: &str) -> usize {
    let same = suggestion.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
    let is_in_word =
        |at| suggestion[at..].starts_with(|it: char| it.is_alphanumeric() || it == '_');
    let end = (0..=same).rev().find(|&at| !is_in_word(at)).unwrap_or(0);
    suggestion[..end].trim_end().len()
}
