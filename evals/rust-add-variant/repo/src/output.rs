use crate::Level;

pub fn label(level: Level) -> &'static str {
    match level {
        Level::Debug => "DEBUG",
        Level::Info => "INFO",
        Level::Error => "ERROR",
    }
}

pub fn goes_to_stderr(level: Level) -> bool {
    level == Level::Error
}
