//! How long the router waits for things.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For the name lookup, TCP, any proxy and TLS together.
    pub connect: Duration,
    /// The longest that another machine may send nothing. Some models think in silence.
    pub remote_silence: Duration,
    /// The same for this machine, where reading a long prompt on a processor takes minutes.
    pub local_silence: Duration,
    /// The engine stops, freeing its memory, after this long without a request.
    pub engine_idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(10),
            remote_silence: Duration::from_mins(5),
            local_silence: Duration::from_mins(20),
            engine_idle: Duration::from_mins(10),
        }
    }
}
