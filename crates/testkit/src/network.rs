//! A slow link, a dead address, and one that outlasts its server.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

/// A TCP relay. Dropping it refuses new connections; open ones last until either end closes.
pub struct DelayProxy {
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
    sent: Arc<Mutex<Vec<Tape>>>,
}

type Tape = Arc<Mutex<Vec<u8>>>;

/// Relays to `target`, holding every byte for `one_way` in each direction. Throughput is not
/// limited, and TCP's own handshake is not delayed.
pub fn delay_proxy(target: SocketAddr, one_way: Duration) -> DelayProxy {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
    let address = listener.local_addr().expect("the listener's address");
    let stopped = Arc::new(AtomicBool::new(false));
    let sent = Arc::<Mutex<Vec<Tape>>>::default();
    let proxy = DelayProxy { address, stopped: stopped.clone(), sent: sent.clone() };
    thread::spawn(move || {
        for client in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)) {
            let tape = Tape::default();
            sent.lock().push(tape.clone());
            // A failure closes the client's connection, which is how the client learns of it.
            let _ = client.and_then(|client| relay(client, target, one_way, &tape));
        }
    });
    proxy
}

impl DelayProxy {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Every byte that clients have sent through it.
    pub fn sent(&self) -> Vec<u8> {
        self.sent_by_connection().concat()
    }

    pub fn sent_by_connection(&self) -> Vec<Vec<u8>> {
        self.sent.lock().iter().map(|tape| tape.lock().clone()).collect()
    }
}

impl Drop for DelayProxy {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

fn relay(client: TcpStream, target: SocketAddr, delay: Duration, sent: &Tape) -> io::Result<()> {
    let server = TcpStream::connect(target)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_late(client.try_clone()?, server.try_clone()?, delay, Some(sent.clone()));
    copy_late(server, client, delay, None);
    Ok(())
}

/// Uses threads because Tokio's timers round up to a millisecond.
fn copy_late(mut from: TcpStream, mut to: TcpStream, delay: Duration, tape: Option<Tape>) {
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            // The end of the stream travels too, as an empty packet.
            let length = from.read(&mut buffer).unwrap_or(0);
            tape.iter().for_each(|tape| tape.lock().extend(&buffer[..length]));
            let packet = (Instant::now() + delay, buffer[..length].to_vec());
            if sender.send(packet).is_err() || length == 0 {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}

/// A loopback port where nothing listens. It stays bound, so no other program can take it.
pub struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free loopback port");
        Self(socket)
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().expect("the socket's address"))
    }
}

impl Default for ClosedPort {
    fn default() -> Self {
        Self::new()
    }
}

/// Below the ports that the kernel hands out, so that nothing takes it while its server is down.
pub fn lasting_address() -> SocketAddr {
    let mut addresses =
        (0..100).map(|_| (Ipv4Addr::LOCALHOST, fastrand::u16(10_000..20_000)).into());
    addresses.find(|address| TcpListener::bind(address).is_ok()).expect("a free loopback port")
}
