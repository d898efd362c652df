//! Files that a message names: `@path`, or `@"a path"`.

use std::path::{Path, PathBuf};

use ibeam_client::conversation::Instruction;
use ibeam_protocol::agent::Mode;

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\" ") } else { format!("@{path} ") }
}

/// Where the mention that is being typed starts, and its text so far.
pub fn being_typed(before_cursor: &str) -> Option<(usize, &str)> {
    let word = before_cursor.rsplit(char::is_whitespace).next()?;
    Some((before_cursor.len() - word.len(), word.strip_prefix('@')?))
}

/// What names no file, such as a decorator, is only text.
pub fn instruction(text: &str, mode: Mode, root: &Path) -> Instruction {
    let mut instruction = Instruction { text: text.to_owned(), mode, ..Instruction::default() };
    for (at, _) in text.match_indices('@') {
        if text[..at].ends_with(|it: char| !it.is_whitespace() && it != '(') {
            continue;
        }
        let rest = &text[at + 1..];
        let name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        };
        let name = name.unwrap_or_default();
        let bare = name.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']);
        // As in `app.py:10-20`.
        let unnumbered = bare.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-');
        let unnumbered = unnumbered.strip_suffix(':').unwrap_or(bare);
        let Some(name) = [name, bare, unnumbered].into_iter().find(|it| locate(it, root).is_file())
        else {
            continue;
        };
        let path = locate(name, root);
        if is_image(&path) && !instruction.images.contains(&path) {
            instruction.images.push(path);
        } else if !is_image(&path) && !instruction.open_files.iter().any(|it| it == name) {
            instruction.open_files.push(name.to_owned());
        }
    }
    instruction
}

/// A terminal pastes a dropped file as its path, quoted as for a shell, or as a URL.
pub fn pasted_image(paste: &str, root: &Path) -> Option<String> {
    let paste = Some(paste.trim()).filter(|it| it.len() < 4096)?;
    let from_url = url::Url::parse(paste).ok().and_then(|url| url.to_file_path().ok());
    let from_url = from_url.and_then(|path| path.into_os_string().into_string().ok());
    let unquoted = shlex::split(paste).filter(|words| words.len() == 1).map(|words| words.concat());
    let mut names = [Some(paste.to_owned()), from_url, unquoted].into_iter().flatten();
    names.find(|name| is_image(Path::new(name)) && locate(name, root).is_file())
}

fn locate(name: &str, root: &Path) -> PathBuf {
    let in_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| root.join(name))
}

fn is_image(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| IMAGE_EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_names_a_file_is_attached() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        for name in ["a.py", "b.py", "my notes.md", "a shot.PNG"] {
            std::fs::write(root.join(name), "").unwrap();
        }
        let text = "(@a.py), me@b.py @property @\"my notes.md\" @a.py @\"a shot.PNG\" @";
        let sent = instruction(text, Mode::Agent, root);
        assert_eq!(sent.open_files, ["a.py", "my notes.md"]);
        assert_eq!(sent.images, [root.join("a shot.PNG")]);

        assert_eq!(instruction("@b.py:10-20, @a.py2", Mode::Agent, root).open_files, ["b.py"]);

        let (folder, image) = (root.display(), format!("{}/a shot.PNG", root.display()));
        for paste in [
            format!("'{image}' "),
            format!("{folder}/a\\ shot.PNG"),
            format!("file://{folder}/a%20shot.PNG"),
        ] {
            assert_eq!(pasted_image(&paste, root).as_ref(), Some(&image));
        }
        assert_eq!(pasted_image("a.py", root), None);
    }
}
