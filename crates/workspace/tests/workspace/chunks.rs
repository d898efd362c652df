use std::sync::atomic::{AtomicUsize, Ordering};

use ibeam_workspace::{Chunk, chunks, chunks_with_pauses};

use crate::fixture::clear;

/// For each language: an extension, a documented function, and a statement to put at its `§`.
const SAMPLES: &[(&str, &str, &str)] = &[
    ("c", "/* Waits longer. */\nstatic int *retryLater(int n) {\n§}\n", "  step(n);\n"),
    (
        "cpp",
        "// Waits longer.\ntemplate <class T>\nT Pool::retryLater(T n) {\n§}\n",
        "  step(n);\n",
    ),
    (
        "cs",
        "class Pool {\n// Waits longer.\n[Pure]\nint RetryLater(int n) {\n§}\n}\n",
        "  Step(n);\n",
    ),
    ("go", "// Waits longer.\nfunc (p *Pool) retryLater(n int) {\n§}\n", "\tstep(n)\n"),
    (
        "java",
        "class Pool {\n/** Waits longer. */\n@Pure\nint retryLater(int n) {\n§}\n}\n",
        "  step(n);\n",
    ),
    ("js", "// Waits longer.\nexport const retryLater = (n) => {\n§};\n", "  step(n);\n"),
    ("php", "<?php\n/** Waits longer. */\nfunction retry_later($n) {\n§}\n", "  step($n);\n"),
    ("py", "@cached\ndef retry_later(n):\n    \"\"\"Waits longer.\"\"\"\n§", "    step(n)\n"),
    ("rb", "# Waits longer.\ndef retry_later(n)\n§end\n", "  step(n)\n"),
    ("rs", "/// Waits longer.\n#[inline]\npub fn retry_later(n: u8) {\n§}\n", "    step(n);\n"),
    ("ts", "/** Waits longer. */\nexport function retryLater(n: number) {\n§}\n", "  step(n);\n"),
    ("tsx", "// Waits longer.\nfunction RetryLater(n: number) {\n§}\n", "  f(<a />);\n"),
    ("md", "# Retry later\n\nWaits longer.\n\n§", "Then a step.\n"),
];

/// Chunks a text, and checks all that must hold for any text.
#[track_caller]
fn checked(extension: &str, text: &str) -> Vec<Chunk> {
    let text = clear(text);
    let found = chunks(&format!("a.{extension}"), &text);
    let lines: Vec<_> = text.as_str().split_inclusive('\n').collect();
    let mut next = 0;
    for chunk in &found {
        let (start, end) = (chunk.start_line as usize - 1, chunk.end_line as usize);
        assert!(lines[next..start].concat().trim().is_empty(), "{extension}: {text}");
        assert_eq!(chunk.text.as_str(), lines[start..end].concat());
        assert!(chunk.text.as_str().len() <= 1_700 || end == start + 1, "{extension}: {text}");
        assert!((1..=250).contains(&chunk.digest.as_str().len()), "{chunk:?}");
        next = end;
    }
    assert!(lines[next..].concat().trim().is_empty(), "{extension}: {text}");
    found
}

fn first_lines(chunks: &[Chunk]) -> Vec<&str> {
    chunks.iter().map(|chunk| chunk.text.as_str().lines().next().unwrap().trim()).collect()
}

#[test]
fn a_definition_stays_whole_with_its_comments_in_every_language() {
    for (extension, template, statement) in SAMPLES {
        let one = template.replace('§', &statement.repeat(1_000 / statement.len()));
        let other = one.replace("<?php\n", "").replace("etry", "etreat");
        let found = checked(extension, &format!("{one}\n{other}"));
        let [_, second] = &found[..] else { panic!("{extension}: {:?}", first_lines(&found)) };
        assert_eq!(second.text.as_str(), other, "{extension}");
        let digest = second.digest.as_str().to_lowercase();
        assert!(digest.contains("retreat later") && digest.contains("waits longer"), "{digest}");
    }
}

#[test]
fn a_chunk_lists_what_it_defines_and_not_what_it_only_mentions() {
    let names = |extension, text: &str| -> Vec<String> {
        let names = checked(extension, text).into_iter().flat_map(|chunk| chunk.names);
        names.map(|name| name.into_string()).collect()
    };
    for (extension, code, statement) in SAMPLES.iter().filter(|sample| sample.0 != "md") {
        let found = names(extension, &code.replace('§', &statement.repeat(400)));
        let last = found.last().map(|name| name.to_lowercase().replace('_', ""));
        assert_eq!(last.as_deref(), Some("retrylater"), "{extension}: {found:?}");
    }
    assert_eq!(
        names("c", "int f(int);\nstruct a *p;\n#define N 1\nint g() { int x; }\n"),
        ["p", "N", "g"]
    );
    assert_eq!(names("kt", "import a.B\nclass C {\n  fun goOn() = D()\n}\n"), ["C", "goOn"]);
    let page = "# Getting started\n\n## a.url_for(x)\n\n## MAX_AGE\n\n## Notes (old)\n\nclass B\n";
    assert_eq!(names("md", page), ["url_for", "MAX_AGE"]);
    assert_eq!(names("rst", "how often wake_up() ran\n"), [""; 0]);
    assert_eq!(names("rs", "mod a;\nuse b::C;\nimpl D { fn e() { let f = 1; } }\n"), ["e"]);
    assert_eq!(
        names("py", "import a\nB = 1\nclass C:\n  def d(e=1):\n    f = 1\n"),
        ["B", "C", "d"]
    );
}

#[test]
fn a_large_class_is_cut_between_its_methods() {
    let body = "        step()\n".repeat(60);
    let method = |name| {
        format!("    # Why.\n    @traced\n    def {name}(self):\n        \"Does it.\"\n{body}\n")
    };
    let text = format!(
        "import os\n\nclass HTTPPool:\n{}{}def last(): pass\n",
        method("open_one"),
        method("close_all")
    );
    let found = checked("py", &text);
    assert_eq!(first_lines(&found), ["import os", "class HTTPPool:", "# Why.", "def last(): pass"]);
    assert!(found[1].text.as_str().contains("open_one"));
    assert_eq!(found[2].digest.as_str(), "HTTP Pool, close all\ndef close_all(self):\nDoes it.");
}

#[test]
fn a_long_function_keeps_its_signature_and_closing_bracket_attached() {
    let block = format!("    if ready {{\n{}    }}\n", "        step();\n".repeat(55));
    let found = checked("rs", &format!("/// Runs.\nfn run_all() {{\n{}}}\n", block.repeat(3)));
    assert_eq!(first_lines(&found), ["/// Runs.", "if ready {", "if ready {"]);
    assert!(found.iter().all(|chunk| chunk.digest.as_str().starts_with("run all\n")));
}

#[test]
fn a_short_last_statement_is_not_a_chunk() {
    let block = format!("    if ready:\n{}", "        step()\n".repeat(60));
    let found = checked("py", &format!("def run():\n{block}{block}    return done\n"));
    assert_eq!(first_lines(&found), ["def run():", "if ready:"]);
}

#[test]
fn small_neighbours_merge_only_so_far() {
    let found = checked("rs", &"fn small() {\n    step();\n}\n\n".repeat(100));
    assert_eq!(first_lines(&found), ["fn small() {"; 4]);
    assert!(found.iter().all(|chunk| chunk.text.as_str().len() <= 750));
}

#[test]
fn markdown_is_cut_by_section() {
    let text = "Intro.\n\n# Guide\n\n## Install\n\nRun it.\n\n```sh\n# comment\n```\n\nUsage\n-----\n\nAsk.\n";
    let found = checked("md", text);
    assert_eq!(first_lines(&found), ["Intro.", "# Guide", "Usage"]);
    assert_eq!(found[2].digest.as_str(), "Guide, Usage\nAsk.");
}

#[test]
fn other_text_is_cut_between_paragraphs() {
    let paragraph = |opening| format!("{opening}\n{}\n", "More words.\n".repeat(50));
    let found = checked("txt", &(paragraph("One.") + &paragraph("Two.")));
    assert_eq!(first_lines(&found), ["One.", "Two."]);
}

#[test]
fn folders_line_endings_and_a_bom_make_no_difference() {
    let text = "def f():\n    pass\n\n".repeat(100);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(chunks("x/b.PY", &clear(&windows)), checked("py", &text));
}

#[test]
fn deep_nesting_and_long_lines_are_survived() {
    let brackets = "[\n".repeat(100_000) + &"]\n".repeat(100_000);
    assert!(checked("js", &brackets).len() > 100);
    assert_eq!(checked("py", &brackets.replace('\n', "")).len(), 1);
    assert_eq!(checked("md", &(">".repeat(2_000) + " a\n")).len(), 1);
    assert!(checked("rs", &"/* \n".repeat(5_000)).len() > 10);
}

#[test]
fn every_line_of_damaged_code_is_in_one_chunk() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = ["\n", "\n\n", " \n", "{", "}\n", "\"", "/*", "é", "\r", "# a\n", "```\n", "\t"];
    for (extension, template, statement) in SAMPLES.iter().chain(&[("txt", "§\n", "word\n")]) {
        for _ in 0..12 {
            let mut text = String::from("§");
            for _ in 0..rng.usize(..12) {
                let inner = [template, &statement.repeat(rng.usize(..120)) as &str, "§"].concat();
                text = text.replacen('§', &inner, 1);
            }
            text = text.replace('§', statement);
            for _ in 0..rng.usize(..6) {
                let at = text.floor_char_boundary(rng.usize(..=text.len()));
                text.insert_str(at, rng.choice(noise).unwrap());
            }
            checked(extension, &text);
        }
    }
}

#[test]
fn a_large_file_can_be_paused_while_it_is_parsed() {
    static PAUSES: AtomicUsize = AtomicUsize::new(0);
    let text = clear(&"int f(int n) { return n + 1; }\n".repeat(5000));
    let found = chunks_with_pauses("a.c", &text, || _ = PAUSES.fetch_add(1, Ordering::Relaxed));
    assert_eq!(found, chunks("a.c", &text));
    // One for each chunk comes after the parse.
    assert!(PAUSES.load(Ordering::Relaxed) > found.len() + 20);
}
