//! One pass over the parts of many segments: on all cores, and handed over in order.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::listing::ListedFile;
use crate::error::{Error, Result};
use crate::machine::ordered::{Ordered, Outlet};
use crate::records::{Chunk, DataFile, Extent, Problem, Rules};
use crate::storage::{Blob, Storage};

/// The longest wait for a job before the caller gets a turn.
const TICK: Duration = Duration::from_millis(100);

/// Waking the caller costs as much as reading a few KiB. So up to this many small files go to one
/// worker as a bundle, and their results are handed over together unless they are large.
const MAX_BUNDLED_FILES: usize = 32;
const MAX_BUNDLE_LEN: u64 = 128 << 10;

/// The work on one part. It gives the extent of what it read.
pub(super) trait PartReader: Send + Sync + 'static {
    type Item: Send + 'static;

    /// How many parts may be ahead of the one being handed over.
    const WINDOW: usize;

    /// The memory that an item holds, if that can be large.
    fn memory_used(_: &Self::Item) -> usize {
        0
    }

    /// Reads one part and passes its items to `send`, which returns whether more are wanted.
    fn run(
        &self,
        job: &Job,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(Self::Item) -> bool,
    ) -> Result<Extent>;
}

/// A thread's memory, kept from one part to the next.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) chunk: Chunk,
    pub(super) bytes: Vec<u8>,
}

/// The segments of a pass, and how they are read.
pub(super) struct FileSet {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) list: Vec<ListedFile>,
    pub(super) rules: Arc<Rules>,
    pub(super) part_len: u64,
}

impl FileSet {
    /// How many threads read these tasks.
    pub(super) fn readers_for(&self, tasks: &[(usize, Task)]) -> usize {
        let longest = tasks.iter().map(|(segment, _)| self.list[*segment].object.len).max();
        self.storage.reads_in_flight(longest.unwrap_or(0))
    }
}

/// What is to be read of a segment.
pub(super) enum Task {
    /// The whole file, which is cut into parts as it is read.
    Whole,
    /// One part that an index knows.
    Part { part: usize, span: Range<u64>, lines_before: u64 },
}

/// A segment's file, opened by the first job that needs it and closed after the last.
struct LazyFile {
    segments: Arc<FileSet>,
    segment: usize,
    /// The file, if the bytes that tell its parts are being fetched ahead of time.
    early: Option<Arc<dyn Blob>>,
    opened: Mutex<Option<Arc<DataFile>>>,
}

impl LazyFile {
    fn new(segments: &Arc<FileSet>, segment: usize, is_early: bool) -> Arc<Self> {
        let mut file =
            Self { segments: segments.clone(), segment, early: None, opened: None.into() };
        file.early = is_early.then(|| file.prefetch().ok()).flatten();
        Arc::new(file)
    }

    fn prefetch(&self) -> io::Result<Arc<dyn Blob>> {
        let FileSet { storage, list, part_len, .. } = &*self.segments;
        let ListedFile { object, format, .. } = &list[self.segment];
        Ok(DataFile::prefetch(&storage.open(object)?, *format, *part_len))
    }

    fn open(&self) -> Result<Arc<DataFile>> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let FileSet { list, rules, part_len, .. } = &*self.segments;
        let ListedFile { object, format, constants, .. } = &list[self.segment];
        let data = match opened.take() {
            Some(data) => data,
            None => {
                let file = self.early.clone().map_or_else(|| self.prefetch(), Ok)?;
                DataFile::new(file, &object.path, *format, rules, constants, *part_len)?.into()
            }
        };
        Ok(opened.insert(data).clone())
    }
}

pub(super) struct Job {
    file: Arc<LazyFile>,
    /// The part's position among the file's indexed parts, if the file is indexed.
    pub(super) part: Option<usize>,
    pub(super) span: Range<u64>,
    /// The file, if finding the span has fetched its bytes already.
    near: Option<DataFile>,
}

impl Job {
    pub(super) fn position(&self) -> usize {
        self.file.segment
    }

    pub(super) fn segment(&self) -> &ListedFile {
        &self.file.segments.list[self.file.segment]
    }

    pub(super) fn open(&self) -> Result<DataFile> {
        self.near.clone().map_or_else(|| Ok(self.file.open()?.near(self.span.clone())), Ok)
    }
}

enum Assignment {
    Slot { file: Arc<LazyFile>, slot: u64, start: Option<u64> },
    Part { job: Job, lines_before: u64 },
    Failed { segment: usize, error: Error },
}

impl Assignment {
    /// The file's length, if the assignment covers a whole file that has only one part. Files in a
    /// bucket are never bundled, since each would wait for the reply about the one before.
    fn small_len(&self) -> Option<u64> {
        let (Self::Slot { file, .. } | Self::Part { job: Job { file, .. }, .. }) = self else {
            return None;
        };
        let ListedFile { format, object, .. } = &file.segments.list[file.segment];
        let is_one_part = DataFile::is_one_part(object.len, *format, file.segments.part_len);
        (is_one_part && !file.segments.storage.is_bucket()).then_some(object.len)
    }
}

/// Where in its file a message comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// The guess that a slot's first record is at `start` has yet to be confirmed.
    Slot {
        slot: u64,
        start: u64,
        end: u64,
    },
    Known {
        lines_before: u64,
    },
}

struct Message<T> {
    segment: usize,
    origin: Origin,
    content: Content<T>,
    /// Whether the message belongs to a bundle that covers other segments too.
    is_bundled: bool,
}

enum Content<T> {
    Item(T),
    End(Result<Extent>),
}

pub(super) enum Step<T> {
    Item {
        segment: usize,
        lines_before: u64,
        item: T,
    },
    /// The segment failed, and gives no more items.
    Failed {
        segment: usize,
        error: Error,
    },
    /// No result arrived within [`TICK`].
    Idle,
}

struct Workers<W> {
    work: W,
    segments: Arc<FileSet>,
    /// The segments of which no more is wanted.
    abandoned: Vec<AtomicBool>,
}

pub(super) struct Pass<W: PartReader> {
    workers: Arc<Workers<W>>,
    messages: Ordered<Vec<Message<W::Item>>>,
    /// A slot that is being read again, from where its first record really starts.
    again: Option<Ordered<Vec<Message<W::Item>>>>,
    /// What is left of the last bundle of messages.
    waiting: std::vec::IntoIter<Message<W::Item>>,
    /// The segment being handed over, and how far that has come.
    current: (usize, Extent),
}

impl<W: PartReader> Pass<W> {
    /// Starts on `tasks`. Each comes with its segment's position, and they must be sorted by it.
    pub(super) fn start(
        work: W,
        segments: &Arc<FileSet>,
        tasks: Vec<(usize, Task)>,
    ) -> Result<Self> {
        // glibc gives freed memory back to the kernel until it has seen a larger block freed.
        // Without this, the memory of each builder, and of each Parquet page, would be faulted anew.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));

        let abandoned = segments.list.iter().map(|_| AtomicBool::new(false)).collect();
        let workers = Arc::new(Workers { work, segments: segments.clone(), abandoned });
        let count = segments.readers_for(&tasks);
        let files = opened_ahead(segments.clone(), tasks, count);
        let messages =
            workers.start(files.flat_map(|(file, task)| assignments_of(file, task)), count)?;
        Ok(Self {
            workers,
            messages,
            again: None,
            waiting: Default::default(),
            current: (0, Extent::default()),
        })
    }

    pub(super) fn work(&self) -> &W {
        &self.workers.work
    }

    /// Drops all that is still to come of a segment.
    pub(super) fn abandon(&self, segment: usize) {
        self.workers.abandoned[segment].store(true, Relaxed);
    }

    fn fail(&self, segment: usize, error: Error, lines_before: u64) -> Step<W::Item> {
        self.abandon(segment);
        let error =
            Problem::locate(error, &self.workers.segments.list[segment].object.path, lines_before);
        Step::Failed { segment, error }
    }
}

impl<W: PartReader> Iterator for Pass<W> {
    type Item = Step<W::Item>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let messages = self.again.as_mut().unwrap_or(&mut self.messages);
            let Some(Message { segment, origin, content, is_bundled }) = self.waiting.next() else {
                match messages.next_within(TICK) {
                    Some(Some(bundle)) => self.waiting = bundle.into_iter(),
                    Some(None) => return Some(Step::Idle),
                    None => drop(self.again.take()?),
                }
                continue;
            };
            if segment != self.current.0 {
                self.current = (segment, Extent::default());
            }
            let Extent { end: next_start, lines } = self.current.1;
            let is_covered = matches!(origin, Origin::Slot { end, .. } if next_start >= end);
            if is_covered || self.workers.abandoned[segment].load(Relaxed) {
                if !is_bundled {
                    messages.skip_job();
                }
                continue;
            }
            let lines_before = match origin {
                Origin::Known { lines_before } => lines_before,
                Origin::Slot { start, .. } if start == next_start => lines,
                Origin::Slot { slot, .. } => {
                    messages.skip_job();
                    let file = LazyFile::new(&self.workers.segments, segment, false);
                    let assignment = Assignment::Slot { file, slot, start: Some(next_start) };
                    match self.workers.start([assignment].into_iter(), 1) {
                        Ok(again) => self.again = Some(again),
                        Err(error) => return Some(self.fail(segment, error, 0)),
                    }
                    continue;
                }
            };
            match content {
                Content::Item(item) => return Some(Step::Item { segment, lines_before, item }),
                Content::End(Ok(read)) => {
                    self.current.1 = Extent { lines: lines + read.lines, ..read }
                }
                Content::End(Err(error)) => return Some(self.fail(segment, error, lines_before)),
            }
        }
    }
}

/// Pairs each task with its file. A whole file's parts are counted before the next file's, so in a
/// bucket the footers and headers of `ahead` more files are fetched meanwhile.
fn opened_ahead(
    segments: Arc<FileSet>,
    tasks: Vec<(usize, Task)>,
    ahead: usize,
) -> impl Iterator<Item = (Arc<LazyFile>, Task)> + Send {
    let (is_bucket, mut last_file) = (segments.storage.is_bucket(), None::<Arc<LazyFile>>);
    let mut files = tasks.into_iter().map(move |(segment, task)| {
        let is_early = is_bucket && matches!(task, Task::Whole);
        let file = last_file.take().filter(|file| file.segment == segment);
        let file = file.unwrap_or_else(|| LazyFile::new(&segments, segment, is_early));
        (last_file.insert(file).clone(), task)
    });
    let mut queue = VecDeque::new();
    std::iter::from_fn(move || {
        queue.extend(files.by_ref().take(if is_bucket { ahead } else { 1 } - queue.len()));
        queue.pop_front()
    })
}

fn assignments_of(file: Arc<LazyFile>, task: Task) -> Box<dyn Iterator<Item = Assignment> + Send> {
    let ListedFile { format, object, .. } = &file.segments.list[file.segment];
    let slots = match task {
        Task::Part { part, span, lines_before } => {
            let job = Job { file, part: Some(part), span, near: None };
            return Box::new([Assignment::Part { job, lines_before }].into_iter());
        }
        _ if DataFile::is_one_part(object.len, *format, file.segments.part_len) => 1,
        Task::Whole => match file.open() {
            Ok(data) => data.slots(),
            Err(error) => {
                return Box::new([Assignment::Failed { segment: file.segment, error }].into_iter());
            }
        },
    };
    Box::new((0..slots).map(move |slot| Assignment::Slot { file: file.clone(), slot, start: None }))
}

impl<W: PartReader> Workers<W> {
    fn start(
        self: &Arc<Self>,
        assignments: impl Iterator<Item = Assignment> + Send + 'static,
        count: usize,
    ) -> Result<Ordered<Vec<Message<W::Item>>>> {
        let workers = self.clone();
        let worker =
            move |assignments: Vec<Assignment>, scratch: &mut Scratch, outlet: &Outlet<_>| {
                let (is_bundled, mut held, mut held_len) = (assignments.len() > 1, Vec::new(), 0);
                let mut send = |segment, origin, content| {
                    if let Content::Item(item) = &content {
                        held_len += W::memory_used(item);
                    }
                    held.push(Message { segment, origin, content, is_bundled });
                    if is_bundled && held_len < MAX_BUNDLE_LEN as usize {
                        return true;
                    }
                    held_len = 0;
                    outlet.send(std::mem::take(&mut held))
                };
                assignments
                    .into_iter()
                    .for_each(|assignment| workers.carry_out(assignment, scratch, &mut send));
                if !held.is_empty() {
                    outlet.send(held);
                }
            };
        let mut assignments = assignments.peekable();
        let next_bundle = move |_: &mut Scratch| {
            let (mut bundle, mut room) = (Vec::new(), MAX_BUNDLE_LEN);
            let mut fits = |assignment: &Assignment| {
                assignment
                    .small_len()
                    .and_then(|len| room.checked_sub(len))
                    .map(|left| room = left)
                    .is_some()
            };
            while bundle.len() < MAX_BUNDLED_FILES
                && let Some(assignment) = assignments.next_if(&mut fits)
            {
                bundle.push(assignment);
            }
            if bundle.is_empty() {
                assignments.next().map(|assignment| vec![assignment])
            } else {
                Some(bundle)
            }
        };
        Ordered::start(W::WINDOW, next_bundle, vec![worker; count])
    }

    fn carry_out(
        &self,
        assignment: Assignment,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(usize, Origin, Content<W::Item>) -> bool,
    ) {
        let (segment, placed) = match assignment {
            Assignment::Part { job, lines_before } => {
                (job.position(), Ok((job, Origin::Known { lines_before })))
            }
            Assignment::Slot { file, .. } if self.abandoned[file.segment].load(Relaxed) => return,
            Assignment::Slot { file, slot, start } => (file.segment, place(file, slot, start)),
            Assignment::Failed { segment, error } => (segment, Err(error)),
        };
        let mut send = |origin, content| send(segment, origin, content);
        let (job, origin) = match placed {
            Ok(placed) => placed,
            Err(error) => {
                send(Origin::Known { lines_before: 0 }, Content::End(Err(error)));
                return;
            }
        };
        let is_empty_slot = job.span.is_empty() && job.span.start > 0;
        let end = if is_empty_slot || self.abandoned[segment].load(Relaxed) {
            Ok(Extent::default())
        } else {
            self.work.run(&job, scratch, &mut |item| send(origin, Content::Item(item)))
        };
        // Only a slot's end tells where the next starts.
        if job.part.is_none() || end.is_err() {
            drop(job);
            send(origin, Content::End(end));
        }
    }
}

fn place(file: Arc<LazyFile>, slot: u64, start: Option<u64>) -> Result<(Job, Origin)> {
    let data = file.open()?;
    if slot >= data.slots() {
        return Err(io::Error::other("it changed while it was read; try again").into());
    }
    let data = data.near(start.unwrap_or(slot * file.segments.part_len)..data.slot_end(slot));
    let span = data.span(slot, start)?;
    let origin = Origin::Slot { slot, start: span.start, end: data.slot_end(slot) };
    Ok((Job { file, part: None, span, near: Some(data) }, origin))
}
