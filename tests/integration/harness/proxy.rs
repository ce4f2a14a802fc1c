//! A TCP proxy: kube-proxy in front of replicas, or a network that can fail in front of the API server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::control_plane::API_PORT;
use super::{ControlPlane, RUNTIME};

pub const PROXY_PORT: u16 = 6444;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Up,
    /// Connections stay open and carry nothing, for good.
    Silent,
    /// The answers to requests that hold this text come at 10 KB a second.
    Slow(&'static str),
    /// Connections are closed.
    Down,
}

pub struct Proxy {
    backends: Arc<Mutex<Vec<SocketAddr>>>,
    network: watch::Sender<Network>,
    connections: Arc<AtomicUsize>,
    task: tokio::task::JoinHandle<()>,
}

impl Proxy {
    pub fn start(address: impl Into<SocketAddr>, backends: Vec<SocketAddr>) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(address.into())).unwrap();
        let (backends, (network, state)) =
            (Arc::new(Mutex::new(backends)), watch::channel(Network::Up));
        let connections = Arc::new(AtomicUsize::new(0));
        let (pool, accepted) = (backends.clone(), connections.clone());
        let task = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                accepted.fetch_add(1, Relaxed);
                let mut pool = pool.lock();
                if let Some(&backend) = pool.first() {
                    pool.rotate_left(1);
                    tokio::spawn(carry(client, backend, state.clone()));
                }
            }
        });
        Self { backends, network, connections, task }
    }

    /// In front of a control plane's API server, on [`PROXY_PORT`].
    pub fn before(plane: &ControlPlane) -> Self {
        let ip = plane.subnet.host(1);
        Self::start((ip, PROXY_PORT), vec![(ip, API_PORT).into()])
    }

    /// How many it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }

    pub fn set_backends(&self, backends: Vec<SocketAddr>) {
        *self.backends.lock() = backends;
    }

    /// Makes clients dial again. Call it between requests.
    pub fn close_connections(&self) {
        for network in [Network::Down, Network::Up] {
            self.set(network);
            std::thread::sleep(Duration::from_millis(40));
        }
    }

    pub fn set(&self, network: Network) {
        self.network.send_replace(network);
    }
}

async fn carry(mut client: TcpStream, backend: SocketAddr, mut network: watch::Receiver<Network>) {
    let Ok(mut server) = TcpStream::connect(backend).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let pace = network.clone();
    let is_silent = tokio::select! {
        biased;
        state = network.wait_for(|state| matches!(state, Network::Silent | Network::Down)) => state.is_ok_and(|state| *state == Network::Silent),
        _ = relay(&mut client, &mut server, &pace) => false,
    };
    if is_silent {
        let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
    }
}

async fn relay(
    client: &mut TcpStream,
    server: &mut TcpStream,
    network: &watch::Receiver<Network>,
) -> std::io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let last_request = Mutex::new(String::new());
    let requests = async {
        let mut buffer = vec![0; 16 << 10];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            *last_request.lock() = String::from_utf8_lossy(&buffer[..length.min(200)]).into();
            to_server.write_all(&buffer[..length]).await?;
        }
        to_server.shutdown().await
    };
    let answers = async {
        let mut buffer = vec![0; 1000];
        while let length @ 1.. = from_server.read(&mut buffer).await? {
            if matches!(*network.borrow(), Network::Slow(text) if last_request.lock().contains(text))
            {
                tokio::time::sleep(Duration::from_micros(100 * length as u64)).await;
            }
            to_client.write_all(&buffer[..length]).await?;
        }
        to_client.shutdown().await
    };
    tokio::try_join!(requests, answers).map(drop)
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
