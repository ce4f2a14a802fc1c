//! A TCP proxy: kube-proxy in front of replicas, or a network that can fail in front of the API server.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::RUNTIME;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Up,
    /// Connections stay open and carry nothing, for good.
    Silent,
    /// Connections are closed.
    Down,
}

pub struct Proxy {
    backends: Arc<Mutex<Vec<SocketAddr>>>,
    network: watch::Sender<Network>,
    task: tokio::task::JoinHandle<()>,
}

impl Proxy {
    pub fn start(address: impl Into<SocketAddr>, backends: Vec<SocketAddr>) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind(address.into())).unwrap();
        let (backends, (network, state)) =
            (Arc::new(Mutex::new(backends)), watch::channel(Network::Up));
        let pool = backends.clone();
        let task = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut pool = pool.lock();
                if let Some(&backend) = pool.first() {
                    pool.rotate_left(1);
                    tokio::spawn(carry(client, backend, state.clone()));
                }
            }
        });
        Self { backends, network, task }
    }

    pub fn set_backends(&self, backends: Vec<SocketAddr>) {
        *self.backends.lock() = backends;
    }

    /// Makes clients dial again. Call it between requests.
    pub fn close_connections(&self) {
        for network in [Network::Down, Network::Up] {
            self.set(network);
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
    }

    pub fn set(&self, network: Network) {
        self.network.send_replace(network);
    }
}

async fn carry(mut client: TcpStream, backend: SocketAddr, mut network: watch::Receiver<Network>) {
    let Ok(mut server) = TcpStream::connect(backend).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let is_silent = tokio::select! {
        biased;
        state = network.wait_for(|state| *state != Network::Up) => state.is_ok_and(|state| *state == Network::Silent),
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => false,
    };
    if is_silent {
        let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}
