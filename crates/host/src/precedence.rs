//! Lets Tab have the processor, whichever process the other work is in.
//!
//! An engine that serves Tab holds a shared lock on a file meanwhile. Other work, such as another
//! model's or indexing, looks at the lock every so often and sleeps where it is, so it loses
//! nothing. The system frees the lock of an engine that dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

const LOOK_INTERVAL: Duration = Duration::from_millis(2);
/// So that typing never starves other work, that pauses for this long at most, and then runs
/// for [`TURN`] whatever Tab does.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const TURN: Duration = Duration::from_millis(250);
/// Running earns this many times as long a pause.
const PAUSE_PER_RUN: u32 = 4;
/// A look holds the lock for an instant, so a claim may have to try again.
const CLAIM_TRIES: usize = 20;

pub struct Precedence {
    is_claimed_here: AtomicBool,
    /// Opened twice, since a lock belongs to the handle that took it.
    files: Option<Files>,
    patience: Mutex<Patience>,
}

struct Files {
    for_claims: File,
    for_looks: File,
}

struct Patience {
    left: Duration,
    last_look: Instant,
}

/// Other work pauses while this exists.
pub struct Claim(&'static Precedence);

impl Precedence {
    pub fn new(lock: Option<&Path>) -> Result<&'static Self> {
        let open = |path: &Path| {
            File::options().create(true).append(true).open(path).with_context(|| {
                format!("cannot open {}; make its folder writable", path.display())
            })
        };
        let files = match lock {
            Some(path) => Some(Files { for_claims: open(path)?, for_looks: open(path)? }),
            None => None,
        };
        let patience = Patience { left: MAX_PAUSE, last_look: Instant::now() }.into();
        Ok(Box::leak(Box::new(Self { is_claimed_here: false.into(), files, patience })))
    }

    pub fn claim(&'static self) -> Claim {
        self.is_claimed_here.store(true, Ordering::Relaxed);
        if let Some(Files { for_claims, .. }) = &self.files {
            for _ in 0..CLAIM_TRIES {
                match for_claims.try_lock_shared() {
                    Err(TryLockError::WouldBlock) => sleep(Duration::from_micros(100)),
                    Ok(()) | Err(TryLockError::Error(_)) => break,
                }
            }
        }
        Claim(self)
    }

    /// Sleeps while Tab is served, and returns for how long. It may be called at any rate.
    pub fn give_way(&self) -> Duration {
        let mut patience = self.patience.lock().unwrap_or_else(PoisonError::into_inner);
        let ran = patience.last_look.elapsed();
        if ran < if patience.left.is_zero() { TURN } else { LOOK_INTERVAL } {
            return Duration::ZERO;
        }
        let allowed = MAX_PAUSE.min(patience.left + ran * PAUSE_PER_RUN);
        let (began, mut paused) = (Instant::now(), Duration::ZERO);
        while paused < allowed && self.is_claimed() {
            sleep(LOOK_INTERVAL);
            paused = began.elapsed();
        }
        *patience = Patience { left: allowed.saturating_sub(paused), last_look: Instant::now() };
        paused
    }

    fn is_claimed(&self) -> bool {
        self.is_claimed_here.load(Ordering::Relaxed)
            || self.files.as_ref().is_some_and(|Files { for_looks, .. }| {
                let look = for_looks.try_lock().map(|()| for_looks.unlock());
                matches!(look, Err(TryLockError::WouldBlock))
            })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.is_claimed_here.store(false, Ordering::Relaxed);
        if let Some(files) = &self.0.files {
            let _ = files.for_claims.unlock();
        }
    }
}
