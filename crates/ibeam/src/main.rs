//! The `ibeam` command.

mod arguments;
mod commands;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;

use self::arguments::Arguments;
use self::terminal::Terminal;

fn main() -> ExitCode {
    let started = Instant::now();
    let arguments = Arguments::parse();
    let terminal = Arc::new(Terminal::new(arguments.command.streams_json()));
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(commands::run(arguments, terminal.clone(), started));
        // A thread may still be waiting for an answer that will never come.
        runtime.shutdown_background();
        result
    });
    match result.and_then(|()| terminal.finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal.fail(&error);
            ExitCode::FAILURE
        }
    }
}
