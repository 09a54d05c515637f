//! Automatic defragmentation: one call a frame moves resources until blocks can be released.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ash::vk;
use bitflags::bitflags;
use vma_host::{Ptr, misuse};
use vma_services::defragmenter::{self as inner, DefragmenterInfo};
use vma_services::managed::Consent;
use vma_services::resource::Handles;
use vma_services::size::Size;

use crate::handles::ById;
use crate::owner::{RightToMove, Share};
use crate::{Allocation, Buffer, Error, Image, Mapping, Pool, Result, Timeline, debug_by};
use crate::{ResourceHandle, ResourceId, ResourceInfo};

/// Describes a [`Defragmenter`].
#[derive(Clone, Copy, Debug, Default)]
pub struct DefragmenterOptions<'a> {
    /// A pool that is not linear. By default it covers all default pools.
    pub pool: Option<&'a Pool>,
    /// The most that one call copies, by default 64 MiB. A larger resource moves only to be
    /// resized; but by default, an evictable one is evicted or promoted in a call of its own.
    pub max_bytes_per_call: Option<u64>,
    /// The host time that one call aims at, by default 150 µs.
    pub max_time_per_call: Option<Duration>,
    /// Nothing is done until this many bytes are unused, by default 4 MiB, and a tenth of all.
    pub min_unused_bytes: Option<u64>,
}

bitflags! {
    /// What you allow of a movable resource. Without its flag, such a resource stays where it is.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MovableFlags: u32 {
        /// Moves it although the host may touch it. After a move, neither read nor write it until
        /// that step has completed.
        const MAPPED = Consent::MAPPED.bits();
        /// Moves it although it has a device address. Ask the new buffer for its address.
        const DEVICE_ADDRESS = Consent::DEVICE_ADDRESS.bits();
        /// Moves it although its memory can be exported. Export it again afterwards.
        const EXPORTED = Consent::EXPORTED.bits();
        /// The create info's `p_next` chain stays valid for as long as the resource is movable.
        const LASTING_CHAIN = Consent::LASTING_CHAIN.bits();
        /// It belongs in video memory, and may wait in system memory while there is no room; see
        /// [`Defragmenter::mark_used`]. It may not be mapped, external or in a custom pool. If you
        /// map or read it later on, it stays where it is from then on.
        const EVICTABLE = Consent::EVICTABLE.bits();
        /// It is evictable, and you can load it again: while it is idle, it is destroyed instead of
        /// being evicted. You are told by a [`Moved`] without a new handle.
        const DROPPABLE = Consent::DROPPABLE.bits();
    }
}

/// A buffer or an image that a [`Defragmenter`] takes or gives back.
#[derive(Debug)]
pub enum Resource {
    /// A buffer.
    Buffer(Buffer),
    /// An image.
    Image(Image),
}

impl Resource {
    /// Its present Vulkan handle.
    pub fn handle(&self) -> ResourceHandle {
        match self {
            Self::Buffer(buffer) => ResourceHandle::Buffer(buffer.handle()),
            Self::Image(image) => ResourceHandle::Image(image.handle()),
        }
    }

    /// Its memory.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        match self {
            Self::Buffer(buffer) => buffer.allocation(),
            Self::Image(image) => image.allocation(),
        }
    }
}

/// A resource that has a new handle, or that has been dropped to make room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// Which resource it is.
    pub id: ResourceId,
    /// It is destroyed for you when the open step has completed. Its views are yours to destroy.
    pub old: ResourceHandle,
    /// For all commands after the call. `None` means that a [droppable](MovableFlags::DROPPABLE)
    /// resource has been dropped: its id is stale, and only the open step may still use `old`.
    pub new: Option<ResourceHandle>,
}

/// Owns resources, and moves some in every frame: to empty whole blocks, and to keep [those in
/// use](Defragmenter::mark_used) in video memory.
///
/// A pool has one defragmenter at a time, and no [`Defragmentation`](crate::Defragmentation) beside
/// it. Dropping it drops its resources, so the GPU must be done with them.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{Buffer, Defragmenter, MovableFlags, Resource, ResourceInfo};
/// # unsafe fn example(defragmenter: &mut Defragmenter, mesh: Buffer, info: &vk::BufferCreateInfo,
/// #     commands: vk::CommandBuffer) -> vma_ash::Result {
/// let (mesh, info) = (Resource::Buffer(mesh), ResourceInfo::Buffer(info));
/// let id = unsafe { defragmenter.add(mesh, info, MovableFlags::empty()) }.map_err(|(error, _)| error)?;
///
/// // In every frame:
/// for moved in unsafe { defragmenter.defragment(commands) }? {
///     println!("update the descriptors of {:?}", moved.id);
/// }
/// let handle = defragmenter.get(id).unwrap().handle().buffer();
/// # Ok(()) }
/// ```
pub struct Defragmenter {
    owned: Arc<Owned>,
    resources: ById<Resource>,
    /// By the address of the allocation's record.
    ids: HashMap<usize, ResourceId>,
    is_under_way: bool,
}

/// What a defragmenter shares with the growing buffers that it moves.
pub(crate) struct Owned {
    pub inner: Ptr<inner::Defragmenter>,
    /// By the address of the allocation's record.
    growing_buffers: Mutex<HashMap<usize, ResourceId>>,
    pub timeline: Timeline,
    right: RightToMove,
}

impl Owned {
    pub fn share(&self) -> &Share {
        self.right.share()
    }

    pub fn growing_buffers(&self) -> MutexGuard<'_, HashMap<usize, ResourceId>> {
        self.growing_buffers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn size_of(&self, allocation: vma_core::allocator::Allocation) -> Option<Size> {
        Some(self.inner.size_of(allocation).ok()?.size)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it is ours, and in the middle of no call.
        self.share().run_in_drop("Defragmenter::drop", |_, _| unsafe {
            inner::Defragmenter::destroy(self.inner)
        });
    }
}

debug_by!(Defragmenter: is_under_way);

impl Drop for Defragmenter {
    fn drop(&mut self) {
        // A growing buffer may keep the inner defragmenter, but the resources go now.
        self.owned.share().run_in_drop("Defragmenter::drop", |_, _| {
            self.resources
                .values()
                .try_for_each(|it| self.owned.inner.remove(it.allocation().inner))
        });
    }
}

impl Defragmenter {
    /// Creates a defragmenter. The timeline tells when old resources may be destroyed.
    pub fn new(timeline: &Timeline, options: &DefragmenterOptions) -> Result<Self> {
        let right = RightToMove::take(timeline.allocator().shares_of(options.pool)?)?;
        let info = DefragmenterInfo {
            timeline: timeline.inner(),
            pool: right.share().pool(),
            max_bytes: options.max_bytes_per_call.unwrap_or(0),
            max_time: options.max_time_per_call.unwrap_or_default(),
            min_unused: options.min_unused_bytes.unwrap_or(0),
        };
        // SAFETY: the pool has been checked to be of the timeline's allocator.
        let create = |_: &_, _| unsafe { inner::Defragmenter::new(info) };
        let inner = right.share().run("Defragmenter::new", create)?;
        let (resources, ids, growing_buffers) = Default::default();
        let owned = Arc::new(Owned { inner, growing_buffers, timeline: timeline.clone(), right });
        let this = Self { owned, resources, ids, is_under_way: false };
        this.set_residency_settings(&Default::default()).map(|()| this)
    }

    #[inline]
    pub(crate) fn owned(&self) -> &Arc<Owned> {
        &self.owned
    }

    /// Takes a resource of the defragmenter's pool, or gives it back with an error.
    ///
    /// It needs the usages `TRANSFER_SRC` and `TRANSFER_DST`.
    ///
    /// # Safety
    /// `info` must be what it was created with. An image's layout in that must be the one that all
    /// of the image has wherever you call [`Defragmenter::defragment`]. No other resource may be
    /// bound to its memory. With [`MovableFlags::LASTING_CHAIN`], the chain must stay valid until
    /// the resource has left the defragmenter.
    pub unsafe fn add(
        &mut self,
        resource: Resource,
        info: ResourceInfo,
        flags: MovableFlags,
    ) -> Result<ResourceId, (Error, Resource)> {
        let (allocation, handle) = (resource.allocation(), resource.handle());
        let added = self.owned.share().run("Defragmenter::add", |_, _| {
            if !allocation.share.has_same_pool(self.owned.share()) {
                return Err(misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the resource is in another pool than the one that the defragmenter covers"
                ));
            }
            if matches!(info, ResourceInfo::Buffer(_)) != matches!(resource, Resource::Buffer(_)) {
                return Err(misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the create info is an image's and the resource a buffer, or the reverse"
                ));
            }
            let consent = Consent::from_bits_truncate(flags.bits());
            // SAFETY: passed on to the caller.
            unsafe {
                self.owned.inner.add(allocation.inner, handle.to_inner(), info.blueprint(), consent)
            }
        });
        if let Err(error) = added {
            return Err((error, resource));
        }
        let id = ResourceId::new();
        self.ids.insert(allocation.inner.as_raw().addr(), id);
        self.resources.insert(id, resource);
        Ok(id)
    }

    /// One of its resources, under its present handle.
    #[inline]
    pub fn get(&self, id: ResourceId) -> Option<&Resource> {
        self.resources.get(&id)
    }

    pub(crate) fn allocation_of(&self, id: ResourceId) -> Result<vma_core::allocator::Allocation> {
        Ok(self.get(id).ok_or_else(ResourceId::unknown)?.allocation().inner)
    }

    /// Maps one of its resources, whose last move must have completed.
    pub fn map(&mut self, id: ResourceId) -> Result<Mapping<'_>> {
        match self.resources.get_mut(&id).ok_or_else(ResourceId::unknown)? {
            Resource::Buffer(buffer) => buffer.map(),
            Resource::Image(image) => image.map(),
        }
    }

    /// Gives a resource back. The GPU may still be copying into it, until the open step completes.
    pub fn remove(&mut self, id: ResourceId) -> Result<Resource> {
        let allocation = self.allocation_of(id)?;
        self.owned
            .share()
            .run("Defragmenter::remove", |_, _| self.owned.inner.remove(allocation))?;
        self.ids.remove(&allocation.as_raw().addr());
        self.resources.remove(&id).ok_or_else(ResourceId::unknown)
    }

    /// Destroys a resource once the open step has completed. This is right at any time.
    pub fn destroy_later(&mut self, id: ResourceId) -> Result {
        match self.remove(id)? {
            Resource::Buffer(buffer) => self.owned.timeline.destroy_buffer_later(buffer),
            Resource::Image(image) => self.owned.timeline.destroy_image_later(image),
        }
    }

    /// Does a frame's share of the work: recreates some resources, and records their copies and
    /// barriers. With little to gain it records nothing. After an error nothing has moved.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass, for a queue that owns the resources. It
    /// must be submitted in the open step: after all commands that use the old handles, and before
    /// any that use the new ones. Until that step has completed, the host must leave the contents of
    /// what has moved alone, and drop neither that nor the defragmenter.
    pub unsafe fn defragment(&mut self, commands: vk::CommandBuffer) -> Result<Vec<Moved>> {
        let share = self.owned.share();
        // SAFETY: passed on to the caller. `&mut self` leaves no borrow of any resource, and the
        // list stays valid until the next call.
        let (moves, is_under_way) = unsafe {
            let (moves, more) =
                share.run("defragment", |_, call| self.owned.inner.advance(call, commands))?;
            (&*moves, more)
        };
        self.is_under_way = is_under_way;
        Ok(moves.iter().filter_map(|moved| self.follow(moved)).collect())
    }

    /// Brings the owner of a resource up to date with its move.
    fn follow(&mut self, moved: &vma_services::moves::Moved) -> Option<Moved> {
        let key = moved.allocation.as_raw().addr();
        // Another thread may have dropped a growing buffer since it moved.
        let growing = || self.owned.growing_buffers().get(&key).copied();
        let id = self.ids.get(&key).copied().or_else(growing)?;
        let new = (moved.new != Handles::default()).then(|| ResourceHandle::of(moved.new));
        match self.resources.get_mut(&id) {
            Some(_) if new.is_none() => self.disown(key, id),
            Some(Resource::Buffer(buffer)) => {
                buffer.bound.handle = moved.new.buffer;
                if let Some(Size::Bytes(size)) = self.owned.size_of(moved.allocation) {
                    buffer.size = size;
                }
            }
            Some(Resource::Image(image)) => image.bound.handle = moved.new.image,
            None => {}
        }
        Some(Moved { id, old: ResourceHandle::of(moved.old), new })
    }

    /// Forgets a dropped resource, which is the timeline's now. It lies in a default pool, so the
    /// timeline needs no share for it.
    fn disown(&mut self, key: usize, id: ResourceId) {
        self.ids.remove(&key);
        match self.resources.remove(&id) {
            Some(Resource::Buffer(buffer)) => drop(buffer.bound.into_parts()),
            Some(Resource::Image(image)) => drop(image.bound.into_parts()),
            None => {}
        }
    }

    /// Whether the last [`Defragmenter::defragment`] left work for later ones.
    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }
}
