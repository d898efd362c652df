use logs::{Level::*, output, parse};

fn main() {
    let levels = [Debug, Info, Warn, Error];
    assert!(Debug < Info && Info < Warn && Warn < Error);
    assert_eq!(["debug", "info", "warn", "error"].map(parse::level), levels.map(Some));
    assert_eq!(["warning", "loud"].map(parse::level), [Some(Warn), None]);
    assert_eq!(levels.map(output::label), ["DEBUG", "INFO", "WARN", "ERROR"]);
    assert_eq!(levels.map(output::goes_to_stderr), [false, false, true, true]);
    println!("passed 747c007d");
}
