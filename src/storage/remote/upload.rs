//! Writes an object: in one request if it is small, and otherwise in parts.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStoreExt, PutResult};

use super::client::{Client, Pending};

/// Every part but the last has this length, as Cloudflare's R2 demands. S3 wants 5 MiB or more.
const PART_LEN: usize = 8 << 20;

const MAX_PARTS_IN_FLIGHT: usize = 4;

pub(super) struct Upload<'a> {
    client: &'a Client,
    key: Key,
    buffer: Vec<u8>,
    pub(super) len: u64,
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: VecDeque<Pending<()>>,
}

impl<'a> Upload<'a> {
    pub(super) fn new(client: &'a Client, key: Key) -> Self {
        Self { client, key, buffer: Vec::new(), len: 0, multipart: None, parts: VecDeque::new() }
    }

    fn send_part(&mut self) -> io::Result<()> {
        let (client, key) = (self.client, self.key.clone());
        let begin = || client.start(|store| async move { store.put_multipart(&key).await }).wait();
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => none.insert(begin()?),
        };
        let part = multipart.put_part(std::mem::take(&mut self.buffer).into());
        self.parts.push_back(client.start(|_| part));
        let excess = self.parts.len().saturating_sub(MAX_PARTS_IN_FLIGHT);
        self.parts.drain(..excess).try_for_each(Pending::wait)
    }

    /// Makes the object appear.
    pub(super) fn finish(mut self) -> io::Result<PutResult> {
        if self.multipart.is_some() {
            self.send_part()?;
            self.parts.drain(..).try_for_each(Pending::wait)?;
        }
        let (key, bytes, multipart) =
            (self.key.clone(), std::mem::take(&mut self.buffer), self.multipart.take());
        let finished = self.client.start(|store| async move {
            match multipart {
                Some(mut multipart) => multipart.complete().await,
                None => store.put(&key, bytes.into()).await,
            }
        });
        finished.wait()
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == PART_LEN {
            self.send_part()?;
        }
        let len = bytes.len().min(PART_LEN - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..len]);
        self.len += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload<'_> {
    /// A store keeps the parts of an unfinished upload, and charges for them.
    fn drop(&mut self) {
        self.parts.clear();
        if let Some(mut multipart) = self.multipart.take() {
            let _ = self.client.start(|_| async move { multipart.abort().await }).wait();
        }
    }
}
