//! Carries connections from the machine's loopback to the same port in the sandbox's own network.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::small_thread;

const MAX_CONNECTIONS: usize = 256;

/// Call it before leaving the machine's network.
pub(crate) fn bind(ports: &[u16]) -> Vec<TcpListener> {
    // As without a sandbox, a second process that cannot have the port may still be of use.
    let bind = |port: &u16| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
        listener
            .inspect_err(|error| eprintln!("mcpctl: cannot listen on port {port}: {error}"))
            .ok()
    };
    ports.iter().filter_map(bind).collect()
}

pub(crate) fn start(listener: TcpListener) -> io::Result<()> {
    let port = listener.local_addr()?.port();
    let accept = move || {
        let open = Arc::new(());
        for outer in listener.incoming().flatten() {
            if Arc::strong_count(&open) <= MAX_CONNECTIONS {
                let slot = open.clone();
                let _ = small_thread().spawn(move || relay(&outer, port).map(|()| drop(slot)));
            }
        }
    };
    small_thread().spawn(accept).map(drop)
}

fn relay(outer: &TcpStream, port: u16) -> io::Result<()> {
    let addresses =
        [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), (Ipv6Addr::LOCALHOST, port).into()];
    let inner = &TcpStream::connect(&addresses[..])?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let _ = to.shutdown(if io::copy(&mut from, &mut to).is_ok() {
            Shutdown::Write
        } else {
            Shutdown::Both
        });
    };
    thread::scope(|scope| {
        small_thread().spawn_scoped(scope, || copy(inner, outer)).map(|_| copy(outer, inner))
    })
}
