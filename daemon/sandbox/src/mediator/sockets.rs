//! Every connection is made here. One that leaves the sandbox is really made to init, which hands
//! its end to the owner, so clients need know nothing of proxies.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::poll::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::sockopt::{socket_domain, socket_type};
use rustix::net::{
    AddressFamily, SocketAddrAny, SocketAddrUnix, SocketType, bind, connect, getsockname, listen,
};

use super::Mediator;
use super::arguments::{socket_address, unix_path};
use crate::notify::{Call, Verdict};
use crate::plan::Kind;
use crate::{Event, proc};

/// For a connection over loopback to arrive, in milliseconds.
const ARRIVAL: u16 = 5000;

impl Mediator {
    fn socket_and_address(
        &self,
        call: &Call,
    ) -> io::Result<(OwnedFd, SocketAddrAny, Option<PathBuf>)> {
        let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
        let bytes = bytes.get_mut(..call.int(2) as u32 as usize).ok_or(Errno::INVAL)?;
        call.read(1, bytes)?;
        let socket = call.descriptor(0)?;
        self.listener.confirm(call)?;
        Ok((socket, socket_address(bytes).ok_or(Errno::INVAL)?, unix_path(bytes)))
    }

    pub(super) fn connect(&self, call: &Call) -> io::Result<()> {
        let (socket, address, path) = self.socket_and_address(call)?;
        let is_tcp = socket_type(&socket)? == SocketType::STREAM
            && socket_domain(&socket)? != AddressFamily::UNIX;
        if let Some(destination) = SocketAddr::try_from(address.clone()).ok().filter(|_| is_tcp) {
            return self.connect_tcp(&socket, destination);
        }
        match path {
            Some(path) => self.connect_unix(&socket, &call.folder_link(libc::AT_FDCWD).join(path)),
            // Whatever else it can name lies in the network namespace.
            None if self.has_namespaces => Ok(connect(socket, &address)?),
            None => Err(Errno::ACCESS.into()),
        }
    }

    fn connect_tcp(&self, socket: &OwnedFd, destination: SocketAddr) -> io::Result<()> {
        let address = destination.ip().to_canonical();
        let is_loopback = address.is_loopback() || address.is_unspecified();
        if self.owner.allows(destination) {
            return self.connect_to_owner(socket, destination);
        }
        if is_loopback && self.has_namespaces {
            if !is_listened_on(destination.port()) {
                self.owner.note(&Event::Unreached(destination));
            }
            return Ok(connect(socket, &destination)?);
        }
        self.owner.note(&Event::Unreached(destination));
        Err(Errno::ACCESS.into())
    }

    fn connect_to_owner(&self, socket: &OwnedFd, destination: SocketAddr) -> io::Result<()> {
        let is_v4 = destination.ip().to_canonical().is_ipv4();
        let door = TcpListener::bind((
            if is_v4 { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() },
            0,
        ))?;
        let mut address = door.local_addr()?;
        if is_v4 && destination.is_ipv6() {
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        let outcome = connect(socket, &address);
        if outcome.is_ok() || outcome == Err(Errno::INPROGRESS) {
            let own = SocketAddr::try_from(getsockname(socket)?)?;
            // Without namespaces, any program on the machine could knock at this door.
            while poll(&mut [PollFd::new(door.as_fd(), PollFlags::POLLIN)], ARRIVAL)? > 0 {
                let (stream, peer) = door.accept()?;
                if (peer.ip().to_canonical(), peer.port()) == (own.ip().to_canonical(), own.port())
                {
                    self.owner.hand_over(&Event::Stream(destination), stream)?;
                    break;
                }
            }
        }
        Ok(outcome?)
    }

    /// Judges the file that the path leads to, and connects to that very file.
    fn connect_unix(&self, socket: &OwnedFd, path: &Path) -> io::Result<()> {
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let file = file.inspect_err(|_| self.owner.note(&Event::Socket(path.into())))?;
        let link = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let real = link.read_link()?;
        let is_allowed = match self.layout.kind_at(&real) {
            // Without namespaces it can bind none, so one that lies there was moved from a grant.
            Some(Kind::Private | Kind::Scratch) => self.has_namespaces,
            kind => kind == Some(&Kind::Socket),
        };
        if !is_allowed {
            self.owner.note(&Event::Socket(real));
            return Err(Errno::ACCESS.into());
        }
        Ok(connect(socket, &SocketAddrUnix::new(link)?)?)
    }

    /// Without namespaces only. A granted port is bound on loopback, whatever address was asked for.
    pub(super) fn bind(&self, call: &Call) -> io::Result<()> {
        let (socket, address, _) = self.socket_and_address(call)?;
        let mut address = SocketAddr::try_from(address).map_err(|_| Errno::ACCESS)?;
        if address.port() != 0 && !self.listen.contains(&address.port()) {
            self.owner.note(&Event::Listen(address.port()));
            return Err(Errno::ACCESS.into());
        }
        if address.ip().is_unspecified()
            && address.is_ipv6()
            && !rustix::net::sockopt::ipv6_v6only(&socket)?
        {
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        } else if !address.ip().is_loopback() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        Ok(bind(socket, &address)?)
    }

    /// Without namespaces only. On a socket that is not bound, it would pick any port and address.
    pub(super) fn listen(&self, call: &Call) -> Verdict {
        Verdict::Done(call.descriptor(0).and_then(|socket| {
            self.listener.confirm(call)?;
            let address = SocketAddr::try_from(getsockname(&socket)?).ok();
            let is_granted = address.is_some_and(|address| {
                address.ip().to_canonical().is_loopback() && self.listen.contains(&address.port())
            });
            Ok(if is_granted { listen(socket, call.int(1)) } else { Err(Errno::ACCESS) }?)
        }))
    }
}

/// In the sandbox's own network.
fn is_listened_on(port: u16) -> bool {
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .filter_map(|path| std::fs::read_to_string(path).ok())
        .any(|table| proc::has_listener(&table, port))
}
