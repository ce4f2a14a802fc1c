//! A real control plane on loopback, and the real binary beside it. Everything is stopped and removed on drop.

pub mod browser;
pub mod control_plane;
pub mod costly;
pub mod http;
pub mod kubelet;
pub mod objects;
pub mod process;
pub mod prometheus;
pub mod proxy;
pub mod scrapers;
pub mod server;
pub mod shell;
pub mod soak;
pub mod tools;

use std::net::Ipv4Addr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

pub use self::control_plane::ControlPlane;
pub use self::server::Server;
pub use self::shell::Shell;

pub const REPO: &str = env!("CARGO_MANIFEST_DIR");
pub const BINARY: &str = env!("CARGO_BIN_EXE_plimsoll");

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// A /24 of loopback for one test alone, so that fixed ports never clash.
#[derive(Clone, Copy)]
pub struct Subnet([u8; 2]);

impl Subnet {
    pub fn new() -> Self {
        static NEXT: AtomicU8 = AtomicU8::new(0);
        Self([
            u8::try_from(1 + std::process::id() % 250).unwrap(),
            NEXT.fetch_add(1, Ordering::Relaxed),
        ])
    }

    pub fn host(self, host: u8) -> Ipv4Addr {
        Ipv4Addr::new(127, self.0[0], self.0[1], host)
    }
}

/// Polls until `check` gives a value, for long enough that only a real fault runs out of time.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}
