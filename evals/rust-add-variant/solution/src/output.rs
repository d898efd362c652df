use crate::Level;

pub fn label(level: Level) -> &'static str {
    match level {
        Level::Debug => "DEBUG",
        Level::Info => "INFO",
        Level::Warn => "WARN",
        Level::Error => "ERROR",
    }
}

pub fn goes_to_stderr(level: Level) -> bool {
    level >= Level::Warn
}
