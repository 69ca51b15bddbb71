//! Serves what a running sandbox asks for, and passes on what it was refused.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use mcpctl_egress::Egress;
use mcpctl_sandbox::{Event, Events};
use mcpctl_store::Refusal;
use tokio::io::Interest;
use tokio::net::UnixDatagram;
use tokio::task::JoinSet;

use super::Surroundings;

pub async fn serve(
    socket: OwnedFd,
    surroundings: Surroundings,
    on_refusal: Rc<dyn Fn(Refusal)>,
) -> std::io::Result<()> {
    let Surroundings { net, proxy, sieve } = surroundings;
    let socket = std::os::unix::net::UnixDatagram::from(socket);
    socket.set_nonblocking(true)?;
    let (socket, sieve) = (UnixDatagram::from_std(socket)?, Rc::new(sieve));
    let (of_network, report) = (sieve.clone(), on_refusal.clone());
    let egress = Egress::new(net, proxy, move |refused| {
        of_network.network(refused).into_iter().for_each(&*report)
    });
    // Dropped with this task, so that no connection outlives its sandbox.
    let (mut streams, mut nameserver) = (JoinSet::new(), JoinSet::new());
    while let Some((event, descriptor)) =
        socket.async_io(Interest::READABLE, || Events::receive(&socket)).await?
    {
        while streams.try_join_next().is_some() {}
        match (event, descriptor) {
            (Event::Path { path, write }, _) => {
                sieve.path(&path, write).into_iter().for_each(&*on_refusal)
            }
            (Event::Socket(path), _) => sieve.socket(&path).into_iter().for_each(&*on_refusal),
            (Event::Listen(port), _) => on_refusal(Refusal::Listen(port)),
            (Event::Unreached(address), _) => egress.note_unreached(address),
            (Event::Connect(address), _) => Events::answer(&socket, egress.allows(address))?,
            (Event::Stream(address), Some(stream)) => {
                drop(streams.spawn_local(egress.clone().carry(stream, address)))
            }
            (Event::Nameserver, Some(socket)) => {
                drop(nameserver.spawn_local(egress.clone().serve_names(socket)))
            }
            (Event::Stream(_) | Event::Nameserver, None) => {
                tracing::warn!("a connection was lost, for want of descriptors")
            }
        }
    }
    // What the server wrote last may still be on its way out.
    let _ = tokio::time::timeout(std::time::Duration::from_millis(200), streams.join_all()).await;
    Ok(())
}
