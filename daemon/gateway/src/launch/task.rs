//! Runs a program that is no server, such as a package's build, to its end in a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcpctl_egress::Proxy;
use mcpctl_sandbox::{Ending, Plan};
use mcpctl_store::Folders;
use mcpctl_trust::Destination;
use mcpctl_trust::secrets::Values;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::{Grace, LaunchError, Mask, ProbeError, Sieve, Started, Surroundings, Transcript};
use crate::outbox;

const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub fn run_task(
    folders: &Folders,
    plan: &Plan,
    net: &BTreeSet<Destination>,
    outbound: &BTreeMap<String, String>,
) -> Result<(), ProbeError> {
    Transcript::keep(async |transcript| {
        let mask = Mask::new(&Values::new());
        let (proxy, sieve) = (Proxy::new(outbound)?, Sieve::new(folders, plan, mask.clone()));
        let surroundings = Surroundings { net: net.clone(), proxy, sieve };
        let started =
            Started { spawned: mcpctl_sandbox::spawn(plan)?, cgroup: None, surroundings, mask };
        let (_, no_input) = outbox::channel();
        let (process, mut stdout) = transcript.attach(started, no_input)?;
        let read = timeout(PATIENCE, async {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = stdout.read(&mut buffer).await {
                transcript.write(&buffer[..length]);
            }
        });
        match (read.await, process.stop(Grace::POLITE).await) {
            (Err(_), _) => Err(LaunchError::Silent(PATIENCE)),
            (_, Ending::Exited(0)) => Ok(()),
            (_, ending) => Err(ending.into()),
        }
    })
}
