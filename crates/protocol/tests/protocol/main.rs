#![allow(clippy::unwrap_used)]

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::keys::{IndexKey, RootKey};
use ibeam_protocol::seal::OpenError;
use ibeam_protocol::tools::{Tool, list_hits, listed_hits, number_lines, numbered_lines};
use ibeam_protocol::words;

fn index_key(root: u8, repository: &str) -> IndexKey {
    RootKey::from_bytes([root; 32]).repository(repository.as_bytes()).index
}

#[test]
fn an_exported_key_is_the_same_key() {
    let key = RootKey::generate().unwrap();
    let pasted: RootKey = format!(" {}\r\n", key.export()).parse().unwrap();
    assert_eq!(pasted.id(), key.id());
    assert!(key.export()[..40].parse::<RootKey>().is_err());
}

#[test]
fn another_key_or_repository_is_another_index() {
    let location = index_key(1, "a").location();
    assert_ne!(location, index_key(2, "a").location());
    assert_ne!(location, index_key(1, "b").location());
    assert_eq!(location, IndexKey::from_wire(&index_key(1, "a").to_wire()).unwrap().location());
}

#[test]
fn a_sealed_object_opens_only_whole_and_under_its_own_name_and_key() {
    let sealer = index_key(1, "a").sealer();
    let sealed = sealer.seal("segments/1", 1, b"plain").unwrap();
    assert_eq!(sealer.open("segments/1", 1, &sealed).unwrap(), b"plain");
    assert_eq!(sealer.open("segments/2", 1, &sealed), Err(OpenError::Damaged));
    assert_eq!(sealer.open("segments/1", 2, &sealed), Err(OpenError::UnknownVersion(1)));
    assert_eq!(index_key(2, "a").sealer().open("segments/1", 1, &sealed), Err(OpenError::Damaged));
    for position in 0..sealed.len() {
        let mut flipped = sealed.clone();
        flipped[position] ^= 1;
        assert_eq!(sealer.open("segments/1", 1, &flipped), Err(OpenError::Damaged));
        assert_eq!(sealer.open("segments/1", 1, &sealed[..position]), Err(OpenError::Damaged));
    }
}

#[test]
fn a_bad_call_says_what_to_correct() {
    let error = |name: &str, arguments: &str| {
        let call = ToolCall { id: "1".into(), name: name.into(), arguments: arguments.into() };
        Tool::parse(&call).unwrap_err().to_string()
    };
    assert!(error("read_file", "").contains("missing field `path`"));
    assert!(error("read_file", "{\"path\":").contains("EOF"));
    assert!(error("open", "{}").contains("expected one of `search_code`"));
}

#[test]
fn a_tool_survives_becoming_a_call() {
    let tool = Tool::ReadFile { path: "a \"b\".rs".into(), start_line: Some(2), end_line: None };
    assert_eq!(Tool::parse(&tool.to_call()).unwrap(), tool);
}

#[test]
fn numbered_lines_keep_their_tabs() {
    let result = number_lines("all:\n\tcc\n\n", 9) + "[more follows]";
    assert_eq!(numbered_lines(&result).collect::<Vec<_>>(), [(9, "all:"), (10, "\tcc"), (11, "")]);
}

#[test]
fn listed_hits_read_back() {
    let hit = |path: &str| Excerpt {
        path: path.to_owned(),
        start_line: 4,
        end_line: 6,
        file_lines: 9,
        text: "a\n\n\tb: 1 of 2\n".to_owned(),
    };
    let hits = [hit("a.py"), hit("best of 3: b-c.md")];
    assert_eq!(listed_hits(&list_hits(&hits)), hits);
}

#[test]
fn identifiers_split_at_case_and_underscores() {
    let words: Vec<_> =
        words::identifiers("parseHTTPHeader_v2(__größeX)").flat_map(words::parts).collect();
    assert_eq!(words, ["parse", "HTTP", "Header", "v2", "größe", "X"]);
}

#[test]
fn splitting_loses_nothing_but_underscores() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let identifier: String = (0..random.usize(..12))
            .map(|_| random.choice(['a', 'B', 'é', 'É', '_', '7', '語']).unwrap())
            .collect();
        assert_eq!(words::parts(&identifier).collect::<String>(), identifier.replace('_', ""));
    }
}

#[test]
fn less_than_a_cent_does_not_read_as_nothing() {
    let shown = [0.0, 0.004, 12.5].map(ibeam_protocol::money::dollars);
    assert_eq!(shown, ["$0.00", "$0.0040", "$12.50"]);
}
