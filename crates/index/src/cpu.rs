//! Keeps computation, and waiting for the catalog's lock, off the async threads.

/// Runs `work` to its end, even if the caller stops waiting. A panic resumes in the caller.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The same for work that is long enough to slow a local model, which goes first.
pub async fn run_aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let lowered = || {
        ibeam_host::priority::lower_this_thread();
        work()
    };
    run(|| std::thread::spawn(lowered).join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
        .await
}
