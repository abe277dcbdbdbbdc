//! One pass over the parts of many segments: on all cores, and handed over in order.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::listing::ListedFile;
use crate::error::{Error, Result};
use crate::parallel::{Ordered, Outlet, affordable_workers};
use crate::records::{Chunk, DataFile, Extent, Fatal, Rules};

/// The longest wait for a job before the caller gets a turn.
const TICK: Duration = Duration::from_millis(100);

/// Waking the caller costs as much as reading a few KiB, so up to this many small files go to one
/// worker together, and what comes of them is handed over at once, unless it is large.
const MAX_BUNDLED_FILES: usize = 32;
const MAX_BUNDLE_LEN: u64 = 128 << 10;

/// The work on one part. It gives the extent of what it read.
pub(super) trait Work: Send + Sync + 'static {
    type Item: Send + 'static;

    /// How many parts may be ahead of the one being handed over.
    const WINDOW: usize;

    /// The bytes that an item holds, where those can be many.
    fn memory_used(_: &Self::Item) -> usize {
        0
    }

    /// `send` says whether more is wanted.
    fn run(
        &self,
        job: &Job,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(Self::Item) -> bool,
    ) -> Result<Extent, Fatal>;
}

/// A thread's memory, kept from one part to the next.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) chunk: Chunk,
    pub(super) bytes: Vec<u8>,
}

/// The segments of a pass, and how they are read.
pub(super) struct Corpus {
    pub(super) list: Vec<ListedFile>,
    pub(super) rules: Arc<Rules>,
    pub(super) part_len: u64,
}

/// What is to be read of a segment.
pub(super) enum Portion {
    /// All of it, cut as it is met.
    Whole,
    /// One part that an index knows.
    Part { part: usize, span: Range<u64>, lines_before: u64 },
}

/// A segment's file, opened by the first job that needs it and closed after the last.
struct LazyFile {
    segments: Arc<Corpus>,
    segment: usize,
    opened: Mutex<Option<Arc<DataFile>>>,
}

impl LazyFile {
    fn new(segments: &Arc<Corpus>, segment: usize) -> Arc<Self> {
        Arc::new(Self { segments: segments.clone(), segment, opened: Mutex::new(None) })
    }

    fn open(&self) -> Result<Arc<DataFile>, Fatal> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let Corpus { list, rules, part_len } = &*self.segments;
        let segment @ ListedFile { path, format, metadata, .. } = &list[self.segment];
        let data = match opened.take() {
            Some(data) => data,
            None => {
                DataFile::new(segment.open()?, path, metadata.len(), *format, rules, *part_len)?
                    .into()
            }
        };
        Ok(opened.insert(data).clone())
    }
}

pub(super) struct Job {
    file: Arc<LazyFile>,
    /// Its position in the index, if it is known there.
    pub(super) part: Option<usize>,
    pub(super) span: Range<u64>,
}

impl Job {
    pub(super) fn position(&self) -> usize {
        self.file.segment
    }

    pub(super) fn segment(&self) -> &ListedFile {
        &self.file.segments.list[self.file.segment]
    }

    pub(super) fn open(&self) -> Result<Arc<DataFile>, Fatal> {
        self.file.open()
    }
}

/// A job as it is handed out.
enum Order {
    Slot { file: Arc<LazyFile>, slot: u64, start: Option<u64> },
    Part { job: Job, lines_before: u64 },
    Failed { segment: usize, fatal: Fatal },
}

impl Order {
    /// The length of its file, if it is for all of a file that is not cut.
    fn small_len(&self) -> Option<u64> {
        let (Self::Slot { file, .. } | Self::Part { job: Job { file, .. }, .. }) = self else {
            return None;
        };
        let ListedFile { format, metadata, .. } = &file.segments.list[file.segment];
        DataFile::is_one_part(metadata.len(), *format, file.segments.part_len)
            .then_some(metadata.len())
    }
}

/// Where the text of a message is.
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
    /// Whether its worker has other segments to tell of.
    is_bundled: bool,
}

enum Content<T> {
    Item(T),
    End(Result<Extent, Fatal>),
}

/// What happened next.
pub(super) enum Step<T> {
    Item {
        segment: usize,
        lines_before: u64,
        item: T,
    },
    /// Nothing more comes of this segment.
    Failed {
        segment: usize,
        error: Error,
    },
    /// Nothing, for a while.
    Idle,
}

struct Crew<W> {
    work: W,
    segments: Arc<Corpus>,
    /// The segments of which no more is wanted.
    abandoned: Vec<AtomicBool>,
}

pub(super) struct Pass<W: Work> {
    crew: Arc<Crew<W>>,
    messages: Ordered<Vec<Message<W::Item>>>,
    /// A slot that is being read again, from where its first record really starts.
    again: Option<Ordered<Vec<Message<W::Item>>>>,
    /// What is left of the last bundle of messages.
    waiting: std::vec::IntoIter<Message<W::Item>>,
    /// The segment being handed over, and how far that has come.
    current: (usize, Extent),
}

impl<W: Work> Pass<W> {
    /// Starts on `tasks`, each with its segment's position, in the order of those.
    pub(super) fn start(
        work: W,
        segments: &Arc<Corpus>,
        tasks: Vec<(usize, Portion)>,
    ) -> Result<Self> {
        // glibc gives freed memory back to the kernel until it has seen a larger block freed.
        // Without this, the memory of each builder, and of each Parquet page, would be faulted anew.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));

        let abandoned = segments.list.iter().map(|_| AtomicBool::new(false)).collect();
        let crew = Arc::new(Crew { work, segments: segments.clone(), abandoned });
        let (segments, mut last_file) = (segments.clone(), None::<Arc<LazyFile>>);
        let orders = tasks.into_iter().flat_map(move |(segment, task)| {
            let file = last_file.take().filter(|file| file.segment == segment);
            orders_of(
                last_file.insert(file.unwrap_or_else(|| LazyFile::new(&segments, segment))).clone(),
                task,
            )
        });
        let messages = crew.start(orders, affordable_workers())?;
        Ok(Self {
            crew,
            messages,
            again: None,
            waiting: Default::default(),
            current: (0, Extent::default()),
        })
    }

    pub(super) fn work(&self) -> &W {
        &self.crew.work
    }

    /// Drops all that is still to come of a segment.
    pub(super) fn abandon(&self, segment: usize) {
        self.crew.abandoned[segment].store(true, Relaxed);
    }

    fn fail(&self, segment: usize, fatal: Fatal, lines_before: u64) -> Step<W::Item> {
        self.abandon(segment);
        let error = fatal.in_file(&self.crew.segments.list[segment].path, lines_before);
        Step::Failed { segment, error }
    }
}

impl<W: Work> Iterator for Pass<W> {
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
            if is_covered || self.crew.abandoned[segment].load(Relaxed) {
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
                    let file = LazyFile::new(&self.crew.segments, segment);
                    let order = Order::Slot { file, slot, start: Some(next_start) };
                    match self.crew.start([order].into_iter(), 1) {
                        Ok(again) => self.again = Some(again),
                        Err(error) => return Some(self.fail(segment, error.into(), 0)),
                    }
                    continue;
                }
            };
            match content {
                Content::Item(item) => return Some(Step::Item { segment, lines_before, item }),
                Content::End(Ok(read)) => {
                    self.current.1 = Extent { lines: lines + read.lines, ..read }
                }
                Content::End(Err(fatal)) => return Some(self.fail(segment, fatal, lines_before)),
            }
        }
    }
}

fn orders_of(file: Arc<LazyFile>, task: Portion) -> Box<dyn Iterator<Item = Order> + Send> {
    let ListedFile { format, metadata, .. } = &file.segments.list[file.segment];
    let slots = match task {
        Portion::Part { part, span, lines_before } => {
            let job = Job { file, part: Some(part), span };
            return Box::new([Order::Part { job, lines_before }].into_iter());
        }
        _ if DataFile::is_one_part(metadata.len(), *format, file.segments.part_len) => 1,
        Portion::Whole => match file.open() {
            Ok(data) => data.slots(),
            Err(fatal) => {
                return Box::new([Order::Failed { segment: file.segment, fatal }].into_iter());
            }
        },
    };
    Box::new((0..slots).map(move |slot| Order::Slot { file: file.clone(), slot, start: None }))
}

impl<W: Work> Crew<W> {
    fn start(
        self: &Arc<Self>,
        orders: impl Iterator<Item = Order> + Send + 'static,
        workers: usize,
    ) -> Result<Ordered<Vec<Message<W::Item>>>> {
        let crew = self.clone();
        let worker = move |orders: Vec<Order>, scratch: &mut Scratch, outlet: &Outlet<_>| {
            let (is_bundled, mut held, mut held_len) = (orders.len() > 1, Vec::new(), 0);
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
            orders.into_iter().for_each(|order| crew.carry_out(order, scratch, &mut send));
            if !held.is_empty() {
                outlet.send(held);
            }
        };
        let mut orders = orders.peekable();
        let next_bundle = move |_: &mut Scratch| {
            let (mut bundle, mut room) = (Vec::new(), MAX_BUNDLE_LEN);
            let mut fits = |order: &Order| {
                order
                    .small_len()
                    .and_then(|len| room.checked_sub(len))
                    .map(|left| room = left)
                    .is_some()
            };
            while bundle.len() < MAX_BUNDLED_FILES
                && let Some(order) = orders.next_if(&mut fits)
            {
                bundle.push(order);
            }
            if bundle.is_empty() { orders.next().map(|order| vec![order]) } else { Some(bundle) }
        };
        Ordered::start(W::WINDOW, next_bundle, vec![worker; workers])
    }

    fn carry_out(
        &self,
        order: Order,
        scratch: &mut Scratch,
        send: &mut dyn FnMut(usize, Origin, Content<W::Item>) -> bool,
    ) {
        let (segment, placed) = match order {
            Order::Part { job, lines_before } => {
                (job.position(), Ok((job, Origin::Known { lines_before })))
            }
            Order::Slot { file, slot, start } => (file.segment, place(file, slot, start)),
            Order::Failed { segment, fatal } => (segment, Err(fatal)),
        };
        let mut send = |origin, content| send(segment, origin, content);
        let (job, origin) = match placed {
            Ok(placed) => placed,
            Err(fatal) => {
                send(Origin::Known { lines_before: 0 }, Content::End(Err(fatal)));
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

fn place(file: Arc<LazyFile>, slot: u64, start: Option<u64>) -> Result<(Job, Origin), Fatal> {
    let data = file.open()?;
    if slot >= data.slots() {
        return Err(io::Error::other("it changed while it was read; try again").into());
    }
    let span = data.span(slot, start)?;
    let origin = Origin::Slot { slot, start: span.start, end: data.slot_end(slot) };
    Ok((Job { file, part: None, span }, origin))
}
