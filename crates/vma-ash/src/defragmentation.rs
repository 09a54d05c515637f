//! Defragmentation by hand: the allocator proposes moves, a pass at a time, and you carry them out.

use std::collections::HashMap;
use std::{mem, ptr};

use ash::vk;
use vma_core::allocator::{self as inner, Call, Operation};
use vma_core::device::Resource;
use vma_host::{Ptr, misuse};

use crate::owner::{RightToMove, Share};
use crate::resources::{buffer_info, image_info};
use crate::{Allocation, Allocator, Buffer, Error, Image, Pool, Result, debug_by};

/// How thorough a [`Defragmentation`] is. Each moves more than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DefragmentationAlgorithm {
    /// Empties blocks, and does little else.
    Fast,
    /// Also closes gaps within blocks.
    #[default]
    Balanced,
    /// Packs blocks as tightly as it can.
    Full,
    /// Also separates buffers from images, where the device needs padding between them.
    Extensive,
}

/// Describes a [`Defragmentation`].
#[derive(Clone, Copy, Debug, Default)]
pub struct DefragmentationOptions<'a> {
    /// How thorough it is.
    pub algorithm: DefragmentationAlgorithm,
    /// A pool that is not linear. By default it covers all default pools.
    pub pool: Option<&'a Pool>,
    /// The most bytes that one pass moves. A larger allocation is never moved.
    pub max_bytes_per_pass: Option<u64>,
    /// The most allocations that one pass moves.
    pub max_moves_per_pass: Option<u32>,
}

/// What a [`Defragmentation`] has achieved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DefragmentationTotals {
    /// The number of moves that you carried out.
    pub allocations_moved: u32,
    /// Their size.
    pub bytes_moved: u64,
    /// The number of blocks that went back to the driver.
    pub blocks_freed: u32,
    /// Their size.
    pub bytes_freed: u64,
}

/// Something that you lend to a [`Defragmentation`].
#[derive(Debug)]
pub enum Movable<'a> {
    /// A buffer, which gets a new handle when it moves.
    Buffer(&'a mut Buffer),
    /// An image, which gets a new handle when it moves.
    Image(&'a mut Image),
    /// Memory whose resources you recreate yourself.
    Allocation(&'a mut Allocation),
}

impl Movable<'_> {
    /// Its memory.
    pub fn allocation(&self) -> &Allocation {
        match self {
            Self::Buffer(buffer) => buffer.allocation(),
            Self::Image(image) => image.allocation(),
            Self::Allocation(allocation) => allocation,
        }
    }
}

/// Moves allocations to empty blocks and close gaps, with copies that you record.
///
/// It borrows all that it may move until it ends. Other allocations stay where they are, and other
/// threads may use those and the allocator meanwhile. A pool has one defragmentation at a time.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{Buffer, Movable};
/// # unsafe fn example(allocator: &vma_ash::Allocator, buffers: &mut [Buffer],
/// #     infos: &[vk::BufferCreateInfo], record_copy: fn(vk::Buffer, vk::Buffer, u64),
/// #     submit_and_wait: fn()) -> vma_ash::Result {
/// let movables = buffers.iter_mut().map(Movable::Buffer);
/// let mut defragmentation = allocator.defragment(movables, &Default::default())?;
/// while defragmentation.begin_pass()? {
///     for mut proposed in defragmentation.moves() {
///         let info = &infos[proposed.index()];
///         let (old, new) = unsafe { proposed.recreate_buffer(info) }?;
///         record_copy(old, new, info.size);
///     }
///     submit_and_wait();
///     defragmentation.end_pass()?;
/// }
/// println!("{} bytes freed", defragmentation.finish().bytes_freed);
/// # Ok(()) }
/// ```
///
/// Nothing can move while it is mapped:
///
/// ```compile_fail,E0499
/// fn move_mapped(allocator: &vma_ash::Allocator, buffer: &mut vma_ash::Buffer) {
///     let mapping = buffer.map();
///     allocator.defragment([vma_ash::Movable::Buffer(buffer)], &Default::default());
/// }
/// ```
pub struct Defragmentation<'a> {
    /// `None` once it has ended.
    inner: Option<Ptr<inner::Defragmentation>>,
    movables: Vec<Movable<'a>>,
    /// The index in `movables` of each that is marked as movable, by the address of its record.
    indices: HashMap<usize, usize>,
    /// Those of the open pass, which `inner` owns. There are none between passes.
    moves: *mut [inner::Move],
    /// For each of `moves`, the resource that takes the old one's place, or 0.
    new_handles: Vec<u64>,
    has_more: bool,
    right: RightToMove,
}

// SAFETY: one thread at a time may use a defragmentation, and it need not be the same one.
unsafe impl Send for Defragmentation<'_> {}

debug_by!(Defragmentation<'_>);

const NO_MOVES: *mut [inner::Move] = ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), 0);

fn address(allocation: inner::Allocation) -> usize {
    allocation.as_raw().addr()
}

impl Allocator {
    /// Begins to defragment a pool, or all default pools, by moving some of `movables`.
    ///
    /// Those that lie in other pools are passed over.
    pub fn defragment<'a>(
        &self,
        movables: impl IntoIterator<Item = Movable<'a>>,
        options: &DefragmentationOptions,
    ) -> Result<Defragmentation<'a>> {
        let right = RightToMove::take(self.shares_of(options.pool)?)?;
        let movables = Vec::from_iter(movables);
        let info = inner::DefragmentationInfo {
            algorithm: match options.algorithm {
                DefragmentationAlgorithm::Fast => inner::Algorithm::Fast,
                DefragmentationAlgorithm::Balanced => inner::Algorithm::Balanced,
                DefragmentationAlgorithm::Full => inner::Algorithm::Full,
                DefragmentationAlgorithm::Extensive => inner::Algorithm::Extensive,
            },
            pool: right.share().pool(),
            max_bytes: options.max_bytes_per_pass.unwrap_or(u64::MAX),
            max_moves: options.max_moves_per_pass.unwrap_or(u32::MAX),
            only_movable: true,
            interrupt: None,
        };
        let inner = self.share().run("defragment", |it, _| it.begin_defragmentation(info))?;

        let mut indices = HashMap::new();
        for (index, allocation) in movables.iter().map(Movable::allocation).enumerate() {
            if allocation.share.has_same_pool(right.share()) {
                allocation.inner.set_movable(true);
                indices.insert(address(allocation.inner), index);
            }
        }
        let (moves, new_handles) = (NO_MOVES, Vec::new());
        Ok(Defragmentation {
            inner: Some(inner),
            movables,
            indices,
            moves,
            new_handles,
            has_more: true,
            right,
        })
    }
}

impl<'a> Defragmentation<'a> {
    /// Plans the next moves, and returns whether there are any. If not, the work is done.
    pub fn begin_pass(&mut self) -> Result<bool> {
        if let Some(inner) = self.inner.filter(|_| self.has_more && self.moves.is_empty()) {
            // SAFETY: the defragmentation is this allocator's, and ours alone.
            self.moves = self.right.share().run("begin_pass", |allocator, call| unsafe {
                allocator.begin_pass(call, &inner, || false)
            })?;
            self.new_handles.resize(self.moves.len(), 0);
            self.moves().for_each(|proposed| proposed.inner.operation = Operation::IGNORE);
        }
        Ok(!self.moves.is_empty())
    }

    /// The moves of the open pass. One that you do not accept leaves its allocation where it is.
    pub fn moves(&mut self) -> impl ExactSizeIterator<Item = Move<'_>> {
        // SAFETY: they stay in place until the pass ends, which takes `&mut self`.
        let moves = unsafe { &mut *self.moves };
        let (movables, indices, share) = (&self.movables, &self.indices, self.right.share());
        moves.iter_mut().zip(&mut self.new_handles).map(move |(inner, new_handle)| {
            let index = indices[&address(inner.source)];
            Move { inner, index, source: &movables[index], new_handle, share }
        })
    }

    /// What you have lent, in your order, so that you can draw with it between passes.
    pub fn movables(&self) -> &[Movable<'a>] {
        &self.movables
    }

    /// Ends the open pass, once the GPU has finished your copies and is done with the old handles.
    ///
    /// What you have accepted now lies in its new place. Buffers and images have their new handles,
    /// and the old ones are destroyed.
    pub fn end_pass(&mut self) -> Result {
        self.close_pass("end_pass", true)
    }

    /// Ends the defragmentation, as dropping it does, and tells what it has achieved.
    ///
    /// If a pass is open, its moves are cancelled and their new handles destroyed.
    pub fn finish(mut self) -> DefragmentationTotals {
        self.end()
    }

    fn end(&mut self) -> DefragmentationTotals {
        // Ending a pass fails only if its pool is gone, which the share rules out.
        let _ = self.close_pass("Defragmentation::drop", false);
        let Some(inner) = self.inner.take() else { return DefragmentationTotals::default() };
        let allocator = self.right.share().allocator();
        // SAFETY: it has just been taken from its only owner.
        let totals = unsafe { allocator.end_defragmentation("Defragmentation::drop", inner) };
        for &index in self.indices.values() {
            self.movables[index].allocation().inner.set_movable(false);
        }
        DefragmentationTotals {
            allocations_moved: totals.allocations_moved,
            bytes_moved: totals.bytes_moved,
            blocks_freed: totals.blocks_freed,
            bytes_freed: totals.bytes_freed,
        }
    }

    /// Ends the open pass, if there is one. Of each resource that it has recreated, one handle stays.
    fn close_pass(&mut self, call: Call, keep_new: bool) -> Result {
        let Some(inner) = self.inner.filter(|_| !self.moves.is_empty()) else { return Ok(()) };
        // SAFETY: the pass is still open.
        let moves = unsafe { &mut *mem::replace(&mut self.moves, NO_MOVES) };
        let share = self.right.share();
        for (listed, new) in moves.iter_mut().zip(self.new_handles.drain(..)) {
            if !keep_new {
                listed.operation = Operation::IGNORE;
            }
            match &mut self.movables[self.indices[&address(listed.source)]] {
                Movable::Buffer(it) => keep_one(share, call, &mut it.bound.handle, new, keep_new),
                Movable::Image(it) => keep_one(share, call, &mut it.bound.handle, new, keep_new),
                Movable::Allocation(_) => {}
            }
        }
        // SAFETY: only what we have borrowed mutably is marked as movable, so nothing else is listed.
        self.has_more = share.run(call, |it, call| unsafe { it.end_pass(call, &inner) })?;
        Ok(())
    }
}

fn keep_one<R: Resource>(share: &Share, call: Call, handle: &mut R, new: u64, keep_new: bool) {
    if new == 0 {
        return;
    }
    let new = R::from_raw(new);
    let other = if keep_new { mem::replace(handle, new) } else { new };
    // SAFETY: both are ours. Whoever submitted commands that use them has seen those finish.
    share.run_in_drop(call, |allocator, call| unsafe {
        allocator.destroy_resource(call, other, None)
    });
}

impl Drop for Defragmentation<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

/// A move that a [`Defragmentation`] proposes. Accept it with the method that suits its source.
pub struct Move<'a> {
    inner: &'a mut inner::Move,
    index: usize,
    source: &'a Movable<'a>,
    new_handle: &'a mut u64,
    share: &'a Share,
}

debug_by!(Move<'_>: index, source);

impl Move<'_> {
    /// Which of your movables it is, counted in the order in which you gave them.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What is to move.
    pub fn source(&self) -> &Movable<'_> {
        self.source
    }

    /// Accepts the move of a buffer: creates another in the new place, and returns the old handle
    /// and the new one. Copy the contents before you end the pass.
    ///
    /// # Safety
    /// `info` must be what the buffer was created with.
    pub unsafe fn recreate_buffer(
        &mut self,
        info: &vk::BufferCreateInfo,
    ) -> Result<(vk::Buffer, vk::Buffer)> {
        let Movable::Buffer(old) = self.source else { return Err(wrong_kind()) };
        // SAFETY: passed on to the caller.
        Ok((old.handle(), unsafe { self.recreate("recreate_buffer", buffer_info(info)) }?))
    }

    /// Accepts the move of an image, as [`Move::recreate_buffer`] does that of a buffer.
    ///
    /// # Safety
    /// `info` must be what the image was created with.
    pub unsafe fn recreate_image(
        &mut self,
        info: &vk::ImageCreateInfo,
    ) -> Result<(vk::Image, vk::Image)> {
        let Movable::Image(old) = self.source else { return Err(wrong_kind()) };
        // SAFETY: passed on to the caller.
        Ok((old.handle(), unsafe { self.recreate("recreate_image", image_info(info)) }?))
    }

    unsafe fn recreate<R: Resource>(&mut self, call: Call, info: &R::Info) -> Result<R> {
        if *self.new_handle == 0 {
            // SAFETY: the caller vouches for `info`, and the destination is held for this move.
            let new: R = self.share.run(call, |allocator, _| unsafe {
                allocator.create_aliasing(self.inner.destination, 0, info)
            })?;
            (*self.new_handle, self.inner.operation) = (new.as_raw(), Operation::COPY);
        }
        Ok(R::from_raw(*self.new_handle))
    }

    /// Accepts the move of a bare allocation, and lets `prepare` bind your new resources to its new
    /// place. If that fails, the move is not accepted.
    pub fn relocate<T>(&mut self, prepare: impl FnOnce(&Allocation) -> Result<T>) -> Result<T> {
        let Movable::Allocation(_) = self.source else { return Err(wrong_kind()) };
        // The pass owns the destination, so this must not free it even if `prepare` panics.
        let share = self.share.clone();
        let destination = Lent(Some(Allocation { inner: self.inner.destination, share }));
        let prepared = prepare(destination.0.as_ref().expect("it is taken only by `drop`"))?;
        self.inner.operation = Operation::COPY;
        Ok(prepared)
    }
}

/// An allocation that belongs to somebody else.
struct Lent(Option<Allocation>);

impl Drop for Lent {
    fn drop(&mut self) {
        drop(self.0.take().map(Allocation::into_parts));
    }
}

fn wrong_kind() -> Error {
    Error(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "this method is for another kind of Movable than the one that is to move"
    ))
}
