//! Seeded random editing.

use fastrand::Rng;

use super::{Desk, FILE};
use crate::say;

const PIECES: [&str; 16] =
    ["a", "name", " ", "    ", "\t", "é", "😀", "𝔘", "(", ")", "\"", "'", ":", "\\", "\n", "\n"];

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

/// Anywhere that an editor could put the cursor.
fn place(random: &mut Rng, text: &str) -> usize {
    let places = (0..=text.len()).filter(|&at| {
        text.is_char_boundary(at)
            && !text[..at].ends_with('\r')
            && !text[at..].starts_with('\u{feff}')
    });
    random.choice(places.collect::<Vec<_>>()).unwrap()
}

fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

#[test]
fn after_any_edits_the_model_sees_the_buffer_and_its_reply_lands_at_the_cursor() {
    let (mut desk, reply) = Desk::dictating();
    for seed in 0..12 {
        let random = &mut Rng::with_seed(seed);
        let (bom, ending) =
            (["", "\u{feff}"][random.usize(..2)], ["\n", "\r\n"][random.usize(..2)]);
        desk.open(&format!("{bom}{}\n", text(random, 40)).replace('\n', ending));
        for round in 0..10 {
            // The last line end stays, or nothing would tell what kind the file has.
            let editable =
                |desk: &Desk| desk.editor.text(FILE).strip_suffix(ending).unwrap().to_owned();
            for _ in 0..random.usize(1..5) {
                let before = editable(&desk);
                let start = place(random, &before);
                let end = start + place(random, &before[start..]);
                let end = if end - start > 12 { start } else { end };
                desk.editor.replace(FILE, start..end, &text(random, 4).replace('\n', ending));
            }
            let (at, mark) = (place(random, &editable(&desk)), format!("mark_{seed}_{round}"));
            desk.editor.replace(FILE, at..at, &mark);
            let (head, tail) = desk.editor.text(FILE).split_at(desk.editor.cursor(FILE));
            let (head, tail, written) = (head.to_owned(), tail.to_owned(), text(random, 8));
            *reply.lock() = say(&format!("_w{round}{written}"));
            desk.invoke_and_accept(FILE);

            let prompt = desk.prompt_after(&mark).unwrap();
            assert_eq!((prompt.prefix, prompt.suffix), (plain(&head), plain(&tail)), "seed {seed}");
            // Only closers may be replaced, and then by a text that has them.
            let after = desk.editor.text(FILE).strip_prefix(&head).unwrap();
            let (inserted, kept) = after.split_at(desk.editor.cursor(FILE) - head.len());
            let replaced = tail.strip_suffix(kept).unwrap();
            let mut characters = inserted.chars();
            let is_kept = |closer| ")\"'".contains(closer) && characters.any(|it| it == closer);
            assert!(replaced.chars().all(is_kept), "seed {seed}: {replaced:?} by {inserted:?}");
            let is_start = inserted
                .strip_prefix(&format!("_w{round}"))
                .is_some_and(|it| written.starts_with(it));
            assert!(
                is_start && !inserted.contains('\n'),
                "seed {seed}: {inserted:?} of {written:?}"
            );
        }
        desk.editor.close(FILE);
    }
}

#[test]
fn typing_any_part_of_a_suggestion_and_accepting_the_rest_gives_the_same_text() {
    let (mut desk, reply) = Desk::dictating();
    for seed in 0..20 {
        let random = &mut Rng::with_seed(seed);
        let ending = ["\n", "\r\n"][random.usize(..2)];
        let line = |_| format!("\n    w{}.", text(random, 5).replace('\n', ""));
        let block: String = (0..3).map(line).collect();
        *reply.lock() = say(&block);
        desk.open(&format!("\u{feff}# 😀\nif a{seed}:▮\n").replace('\n', ending));
        let origin = desk.editor.cursor(FILE);
        desk.invoke_and_accept(FILE);
        let want = format!("\u{feff}# 😀\nif a{seed}:{block}\n").replace('\n', ending);
        assert_eq!(desk.editor.text(FILE), want, "seed {seed}");

        *reply.lock() = say("asked again");
        let end = desk.editor.cursor(FILE);
        let typed = origin + place(random, &want[origin..end - 1]);
        desk.editor.replace(FILE, typed..end, "");
        desk.invoke_and_accept(FILE);
        assert_eq!(desk.editor.text(FILE), want, "seed {seed}");
        desk.editor.close(FILE);
    }
}
