use inbox::{preview, text::truncate};

fn main() {
    assert_eq!(preview("ééééééé", true), "* ééééééé");
    assert_eq!(preview(" Weekly report\nbody", false), "  Weekly re...");
    assert_eq!(truncate("日本語の件名", 3), "日本語...");
    assert_eq!(truncate("日本語", 3), "日本語");
    assert_eq!(truncate("é", 0), "...");
    assert_eq!(truncate("", 0), "");
    println!("passed 99d853c3");
}
