//! The world outside a checkout: a server that counts the commands which have reached it.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

pub struct Counter {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    counts: BTreeMap<String, usize>,
    held: HashSet<String>,
    is_stopped: bool,
}

impl Counter {
    /// What a command prints once it has been counted.
    pub const ANSWER: &str = "counted";

    pub fn start() -> Arc<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("the listener's address");
        let shared = Arc::<Shared>::default();
        let counter = Self { address, shared: shared.clone() };
        std::thread::spawn(move || {
            for caller in listener.incoming().take_while(|_| !shared.state.lock().is_stopped) {
                let shared = shared.clone();
                std::thread::spawn(move || shared.answer(&caller?));
            }
        });
        Arc::new(counter)
    }

    /// For bash, with the network. `key` is one plain word.
    pub fn command(&self, key: &str) -> String {
        format!("exec 3<>/dev/tcp/127.0.0.1/{}; echo {key} >&3; cat <&3", self.address.port())
    }

    pub fn count(&self, key: &str) -> usize {
        self.shared.state.lock().counts.get(key).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> BTreeMap<String, usize> {
        self.shared.state.lock().counts.clone()
    }

    /// This key's commands are counted, and then kept waiting until it is released.
    pub fn hold(&self, key: &str) {
        self.shared.state.lock().held.insert(key.to_owned());
    }

    pub fn release(&self, key: &str) {
        self.shared.state.lock().held.remove(key);
        self.shared.released.notify_all();
    }
}

impl Shared {
    fn answer(&self, mut caller: &TcpStream) -> io::Result<()> {
        let Some(key) = BufReader::new(caller).lines().next().transpose()? else { return Ok(()) };
        let mut state = self.state.lock();
        *state.counts.entry(key.clone()).or_default() += 1;
        self.released.wait_while(&mut state, |state| state.held.contains(&key));
        drop(state);
        writeln!(caller, "{}", Counter::ANSWER)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        *self.shared.state.lock() = State { is_stopped: true, ..State::default() };
        self.shared.released.notify_all();
        // Wakes the thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}
