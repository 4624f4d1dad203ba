//! Stands in for kube-proxy, so that the API server can reach a Pod's webhooks through their Service.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::{Test, block_on};

/// An address on loopback that no other test has, with the webhooks' port.
pub fn webhook_address() -> SocketAddr {
    (Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255)), 9443).into()
}

/// Sends each new connection to one of the endpoints. An open connection stays where it is, as in a cluster.
pub struct Balancer {
    /// Where it listens.
    pub address: SocketAddr,
    endpoints: Arc<Mutex<Vec<SocketAddr>>>,
    task: JoinHandle<()>,
}

impl Balancer {
    /// Starts with no endpoint.
    pub fn start() -> Self {
        let (address, endpoints) = (webhook_address(), Arc::<Mutex<Vec<SocketAddr>>>::default());
        let (listener, known) =
            (block_on(TcpListener::bind(address)).expect("the address is free"), endpoints.clone());
        let accept = async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let endpoint =
                    fastrand::choice(known.lock().expect("no test panics with the lock").iter()).copied();
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(endpoint?).await.ok()?;
                    server.set_nodelay(true).and(client.set_nodelay(true)).ok()?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
                });
            }
        };
        Self {
            address,
            endpoints,
            task: block_on(async { Some(tokio::spawn(accept)) }).expect("it was just made"),
        }
    }

    /// Makes the API server connect here for this Service.
    pub fn serve(&self, test: &Test<'_>, service: &str) {
        let spec = json!({"type": "ExternalName", "externalName": self.address.ip(), "clusterIP": null, "clusterIPs": null});
        test.patch("Service", service, json!({"spec": spec}));
    }

    /// Replaces the endpoints.
    pub fn route_to(&self, endpoints: &[SocketAddr]) {
        *self.endpoints.lock().expect("no test panics with the lock") = endpoints.to_vec();
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
