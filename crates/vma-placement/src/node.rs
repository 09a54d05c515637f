//! The record of one range, which also stands for the gap after it.
//!
//! ```text
//!    head             a                       b      c
//!     │◄── gap ──►│◄ size ►│◄──── gap ────►│◄ size ►│◄ size ►│◄─ gap ─►│
//!     0                                                            span size
//!
//!    head ⇄ a ⇄ b ⇄ c ⇄ head
//! ```
//!
//! A span's nodes form a ring in address order, closed by a *head* of size zero that owns the
//! leading gap. Gaps have no nodes of their own, so placing a range takes exactly one node, freeing
//! needs none, and merging with both neighbours is one addition with no cases to tell apart.

use core::cell::Cell;
use core::iter;
use core::sync::atomic::AtomicU8;

use super::{Alignment, Fit, Kind, Request};
use vma_host::{Linked, Links, Ptr};

pub(super) type Link<T> = Cell<Ptr<Node<T>>>;

/// A range, or the head of a span. `T` is what the layer above keeps with it.
///
/// The fields belong to whoever may change the span's [`Space`](super::Space). Offset, size, kind
/// and alignment change only when this very range is placed, so its user may read them freely.
#[repr(C)]
pub struct Node<T> {
    // What a neighbour's arrival or departure touches comes first, to share a cache line.
    pub(super) next: Link<T>,
    pub(super) gap: Cell<u64>,
    /// The next gap in the same bin.
    pub(super) bin_next: Link<T>,
    /// The link that points here: the bin's own, or another node's `bin_next`.
    pub(super) bin_entry: Cell<Ptr<Link<T>>>,
    pub(super) bin: Cell<u16>,
    kind: Cell<Kind>,
    /// `next.kind`, kept here so that judging a gap reads one node.
    pub(super) next_kind: Cell<Kind>,
    alignment_log2: Cell<u8>,
    /// More data of the layer above, in what would otherwise be padding. It starts as zeros.
    pub small_data: [AtomicU8; 3],
    pub(super) prev: Link<T>,
    offset: Cell<u64>,
    size: Cell<u64>,
    pub data: T,
}

impl<T: Default> Node<T> {
    /// A node outside any span. `this` is its own address, and is not read.
    pub(super) fn vacant(this: Ptr<Self>, bin_entry: Ptr<Link<T>>) -> Self {
        Self {
            next: Cell::new(this),
            gap: Cell::new(0),
            bin_next: Cell::new(this),
            bin_entry: Cell::new(bin_entry),
            bin: Cell::new(0),
            kind: Cell::new(Kind::Edge),
            next_kind: Cell::new(Kind::Edge),
            alignment_log2: Cell::new(0),
            small_data: Default::default(),
            prev: Cell::new(this),
            offset: Cell::new(0),
            size: Cell::new(0),
            data: T::default(),
        }
    }
}

impl<T> Node<T> {
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.offset.get()
    }

    /// Zero for a head, and for a range that was freed.
    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.size.get()
    }

    /// Where the range ends and its gap begins.
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.offset() + self.size()
    }

    /// The free bytes that follow the range.
    #[inline(always)]
    pub fn gap(&self) -> u64 {
        self.gap.get()
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.kind.get()
    }

    /// The alignment that the range was placed with.
    pub fn alignment(&self) -> Alignment {
        Alignment::from_log2(self.alignment_log2.get())
    }

    pub(super) fn forget_size(&self) {
        self.size.set(0);
    }

    /// Makes this a range at offset zero that has a span to itself and is in no space. Offset
    /// zero has any alignment, but the range may later move to another.
    pub fn stand_alone(&self, size: u64, alignment: Alignment, kind: Kind) {
        self.offset.set(0);
        self.size.set(size);
        self.alignment_log2.set(alignment.log2());
        self.kind.set(kind);
    }
}

impl<T> Node<T> {
    #[inline(always)]
    fn ptr(&self) -> Ptr<Self> {
        #[expect(unsafe_code)]
        // SAFETY: nodes are made only in a `Storage`, where they stay for as long as any `Ptr` is used.
        unsafe {
            Ptr::from_raw(self.into())
        }
    }

    /// Makes this the head of an empty span.
    pub(super) fn open_span(&self, size: u64) {
        self.stand_alone(0, Alignment::ONE, Kind::Edge);
        self.prev.set(self.ptr());
        self.next.set(self.ptr());
        self.next_kind.set(Kind::Edge);
        self.gap.set(size);
    }

    /// Moves the end of this head's span out to `size`.
    pub(super) fn lengthen_span(&self, size: u64) {
        let last = self.prev.get();
        last.gap.set(size - last.end());
    }

    /// Whether this is the head of an empty span.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.next.get() == self.ptr()
    }

    /// This head and then its span's ranges, by ascending offset.
    pub fn span(&self) -> impl Iterator<Item = Ptr<Self>> + Clone + use<T> {
        let head = self.ptr();
        iter::successors(Some(head), move |node| Some(node.next.get()).filter(|&next| next != head))
    }

    /// Visits the nodes of [`Self::span`] from both ends at once, so that two cache misses overlap.
    #[inline(always)]
    pub fn visit_span(&self, mut visit: impl FnMut(Ptr<Self>)) {
        let (mut front, mut back) = (self.ptr(), self.prev.get());
        while front != back {
            visit(front);
            visit(back);
            front = front.next.get();
            if front == back {
                return;
            }
            back = back.prev.get();
        }
        visit(front);
    }

    /// The ranges of this head's span, by ascending offset. The last one yielded may be recycled.
    pub fn ranges(&self) -> impl Iterator<Item = Ptr<Self>> + Clone + use<T> {
        self.span().skip(1)
    }

    /// Enters the ring at `fit`, splitting its owner's gap.
    #[inline(always)]
    pub(super) fn join(&self, fit: Fit<T>, request: &Request) {
        let Fit { owner, padding, .. } = fit;
        let next = owner.next.replace(self.ptr());
        next.prev.set(self.ptr());
        self.next.set(next);
        self.prev.set(owner);
        self.offset.set(owner.end() + padding);
        self.size.set(request.size);
        self.gap.set(owner.gap.replace(padding) - padding - request.size);
        self.kind.set(request.kind);
        self.next_kind.set(owner.next_kind.replace(request.kind));
        self.alignment_log2.set(request.alignment.log2());
    }

    /// Leaves the ring, and returns the node that inherits the range and its gap.
    #[inline(always)]
    pub(super) fn leave(&self) -> Ptr<Self> {
        let (prev, next) = (self.prev.get(), self.next.get());
        prev.next.set(next);
        next.prev.set(prev);
        prev.gap.set(prev.gap() + self.size.replace(0) + self.gap());
        prev.next_kind.set(self.next_kind.get());
        prev
    }
}

/// What is kept with a node, if that lets the node be in a [`List`](vma_host::List).
pub trait HasLinks: Sized {
    fn links(&self) -> &Links<Node<Self>>;
}

impl<T: HasLinks> Linked for Node<T> {
    fn links(&self) -> &Links<Self> {
        self.data.links()
    }
}
