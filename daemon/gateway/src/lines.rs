use std::io;

use mcpctl_protocol::{Framer, SETTLE};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::queued::Lending;
use crate::width::{Stream, Width};

/// After this many bytes without a pause, other peers get their turn.
const TURN_BYTES: usize = 64 << 10;

/// Calls `each` after every read, to take the frames that are complete, until the stream ends.
pub async fn read(mut reader: impl Stream + AsyncRead, mut each: impl FnMut(&mut Framer)) {
    let (mut framer, mut width) = (Framer::default(), Width::default());
    let mut turn = 0;
    loop {
        let can_shrink = framer.can_shrink() || width.can_narrow();
        let count = match until_settled(can_shrink, fill(&mut framer, &mut reader)).await {
            Some(Ok(count @ 1..)) => count,
            Some(_) => break,
            None => {
                framer.shrink();
                width.narrow(reader.descriptor());
                continue;
            }
        };
        framer.filled(count);
        width.fit(reader.descriptor(), framer.unfinished());
        let lending = Lending::of(framer.buffer());
        each(&mut framer);
        drop(lending);
        turn += count;
        if turn > TURN_BYTES {
            turn = 0;
            tokio::task::yield_now().await;
        }
    }
    framer.finish();
    each(&mut framer);
}

async fn fill(framer: &mut Framer, reader: &mut (impl AsyncRead + Unpin)) -> io::Result<usize> {
    if !framer.is_lent() {
        return reader.read(framer.space()).await;
    }
    // By the time that more comes, the buffer is usually back and can serve again.
    let first = reader.read_u8().await?;
    framer.space()[0] = first;
    Ok(1)
}

/// None if there is a buffer to give back, and nothing has come for a while.
pub async fn until_settled<T>(can_shrink: bool, next: impl Future<Output = T>) -> Option<T> {
    if can_shrink { tokio::time::timeout(SETTLE, next).await.ok() } else { Some(next.await) }
}
