//! Server-sent events, of bounded size.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use mcpctl_protocol::MAX_MESSAGE;
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use crate::{Error, Fault, Result};

pub const EVENT_STREAM: &str = "text/event-stream";
/// Field names, and the start of the next event in the same read.
const SLACK: usize = 1 << 20;
const MIN_RETRY: Duration = Duration::from_millis(100);

pub struct Events {
    stream: LocalBoxStream<'static, std::result::Result<Sse, sse_stream::Error>>,
    /// Bytes read since the last event.
    pending: Rc<Cell<usize>>,
}

/// Where and when a stream may be taken up again.
#[derive(Default)]
pub struct Bookmark {
    pub id: Option<HeaderValue>,
    pub retry: Option<Duration>,
}

impl Bookmark {
    pub fn wait(&self, unless_told: Duration) -> Duration {
        self.retry.unwrap_or(unless_told).max(MIN_RETRY)
    }
}

impl Events {
    pub fn are_in(response: &Response) -> bool {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        response.status().is_success()
            && kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
    }

    pub fn of(response: Response) -> Self {
        let pending = Rc::new(Cell::new(0));
        let count = pending.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk?;
            count.set(count.get() + chunk.len());
            if count.get() > MAX_MESSAGE + SLACK {
                Err(Fault::TooLong.into())
            } else {
                Result::Ok(chunk)
            }
        });
        Self { stream: SseByteStream::new(chunks).boxed_local(), pending }
    }

    /// The data of the next event of this type. The end of the stream is `Fault::Cut`.
    pub async fn next(&mut self, kind: &str, bookmark: &mut Bookmark) -> Result<String> {
        loop {
            let event =
                self.stream.next().await.ok_or(Fault::Cut)?.map_err(|error| match error {
                    sse_stream::Error::Body(error) => {
                        error.downcast::<Error>().map_or(Fault::Cut.into(), |error| *error)
                    }
                    other => Fault::NoAnswer.because(other),
                })?;
            self.pending.set(0);
            if let Some(id) = event.id {
                bookmark.id = HeaderValue::try_from(id).ok().filter(|id| !id.is_empty());
            }
            bookmark.retry = event.retry.map(Duration::from_millis).or(bookmark.retry);
            let named = event.event.as_deref().filter(|name| !name.is_empty());
            match event.data {
                Some(data) if data.len() > MAX_MESSAGE => return Err(Fault::TooLong.into()),
                Some(data) if named.unwrap_or("message") == kind && !data.trim().is_empty() => {
                    return Ok(data);
                }
                _ => {}
            }
        }
    }
}
