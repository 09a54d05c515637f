//! Chooses a memory type for a request, by VMA's rules, and remembers the answers.

#![forbid(unsafe_code)]

use ash::vk::{self, MemoryPropertyFlags as Flags};
use bitflags::bitflags;

use super::{Features, Purpose};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{GOLDEN_RATIO, Result, failure, misuse};

/// A `VmaMemoryUsage`, or any other integer that C put in its place.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct MemoryUsage(pub u32);

impl MemoryUsage {
    pub const UNKNOWN: Self = Self(0);
    pub const GPU_ONLY: Self = Self(1);
    pub const CPU_ONLY: Self = Self(2);
    pub const CPU_TO_GPU: Self = Self(3);
    pub const GPU_TO_CPU: Self = Self(4);
    pub const CPU_COPY: Self = Self(5);
    pub const LAZILY_ALLOCATED: Self = Self(6);
    pub const AUTO: Self = Self(7);
    pub const PREFER_DEVICE: Self = Self(8);
    pub const PREFER_HOST: Self = Self(9);

    #[inline(always)]
    pub fn is_automatic(self) -> bool {
        (Self::AUTO.0..=Self::PREFER_HOST.0).contains(&self.0)
    }
}

bitflags! {
    /// How the host will use the memory.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct HostAccess: u32 {
        const SEQUENTIAL_WRITE = 1 << 0;
        const RANDOM = 1 << 1;
        /// The user has a staging path too, so memory that cannot be mapped will do.
        const TRANSFER_INSTEAD = 1 << 2;
    }
}

impl HostAccess {
    /// Whether this names at most one way of access, and an alternative only to one.
    pub fn is_consistent(self) -> bool {
        !self.contains(Self::SEQUENTIAL_WRITE | Self::RANDOM) && self != Self::TRANSFER_INSTEAD
    }
}

/// Everything that the choice of a memory type depends on.
#[derive(Clone, Copy)]
pub struct TypeCriteria {
    pub usage: MemoryUsage,
    pub access: HostAccess,
    pub required: Flags,
    pub preferred: Flags,
    /// One bit for each type that may be chosen.
    pub allowed: u32,
    pub purpose: Purpose,
}

/// A type must have the required flags, and costs one for each other flag that is not as preferred.
#[derive(Clone, Copy)]
struct Preference {
    required: Flags,
    preferred: Flags,
    avoided: Flags,
}

/// Programs use a few dozen different criteria. Any that find no slot are worked out each time.
const CACHE_SLOTS: usize = 128;
/// How many slots, from its own on, criteria may be stored in.
const CACHE_PROBES: usize = 8;
/// A slot holds the criteria's key, with the chosen type in these bits. An empty one matches no key.
const TYPE_MASK: u64 = vk::MAX_MEMORY_TYPES as u64 - 1;

/// `VK_MEMORY_HEAP_TILE_MEMORY_BIT_QCOM`.
const TILE_HEAP: vk::MemoryHeapFlags = vk::MemoryHeapFlags::from_raw(0x8);

pub struct MemoryTypes {
    cache: [AtomicU64; CACHE_SLOTS],
    /// The types that exist and that the enabled features allow.
    pub usable: u32,
    /// The types of tile heaps. They need a feature and keep no contents from one submission to the
    /// next, so they are chosen only for a request that allows no other.
    pub on_tile: u32,
    integrated: bool,
    /// The GPU has no memory of its own.
    is_unified: bool,
    /// With heap sizes lowered to the user's limits.
    pub properties: vk::PhysicalDeviceMemoryProperties,
}

#[inline(always)]
pub(super) fn needs_flushes(flags: Flags) -> bool {
    flags & (Flags::HOST_VISIBLE | Flags::HOST_COHERENT) == Flags::HOST_VISIBLE
}

impl MemoryTypes {
    #[inline]
    pub(super) fn new(
        properties: vk::PhysicalDeviceMemoryProperties,
        device_type: vk::PhysicalDeviceType,
        features: Features,
    ) -> Self {
        let amd_coherence = features.contains(Features::AMD_COHERENT_MEMORY);
        let usable = types_where(&properties, |memory_type| {
            amd_coherence || !memory_type.property_flags.contains(Flags::DEVICE_COHERENT_AMD)
        });
        let on_tile = types_where(&properties, |memory_type| {
            properties.memory_heaps[memory_type.heap_index as usize].flags.contains(TILE_HEAP)
        });
        let integrated = device_type == vk::PhysicalDeviceType::INTEGRATED_GPU;
        Self {
            cache: core::array::from_fn(|_| AtomicU64::new(0)),
            usable,
            on_tile,
            integrated,
            is_unified: integrated || device_type == vk::PhysicalDeviceType::CPU,
            properties,
        }
    }

    #[inline]
    pub fn count(&self) -> u32 {
        self.properties.memory_type_count
    }

    #[inline]
    pub fn flags(&self, memory_type: u32) -> Flags {
        self.properties.memory_types[memory_type as usize].property_flags
    }

    #[inline]
    pub fn heap(&self, memory_type: u32) -> u32 {
        self.properties.memory_types[memory_type as usize].heap_index
    }

    pub fn needs_flushes(&self, memory_type: u32) -> bool {
        needs_flushes(self.flags(memory_type))
    }

    /// Whether the type's memory is the host's, which the operating system must clear and pin for
    /// each allocation.
    pub fn is_system_memory(&self, memory_type: u32) -> bool {
        self.is_unified || !self.flags(memory_type).contains(Flags::DEVICE_LOCAL)
    }

    /// The heap that gets what only the GPU uses, while it has room.
    pub fn video_heap(&self) -> u32 {
        let local = self.having(Flags::DEVICE_LOCAL) & !self.on_tile;
        self.heap(if local == 0 { 0 } else { local.trailing_zeros() })
    }

    /// One bit for each type that can take what video memory has no room for. An integrated GPU has
    /// none, since all its heaps are the same memory.
    pub fn overflow_types(&self) -> u32 {
        let others = self.usable & !self.having(Flags::DEVICE_LOCAL) & !self.on_tile;
        if self.integrated { 0 } else { others & !self.in_heap(self.video_heap()) }
    }

    /// One bit for each type in `heap`.
    pub fn in_heap(&self, heap: u32) -> u32 {
        types_where(&self.properties, |memory_type| memory_type.heap_index == heap)
    }

    /// One bit for each usable type that has all of `flags`.
    pub fn having(&self, flags: Flags) -> u32 {
        self.usable & types_where(&self.properties, |it| it.property_flags.contains(flags))
    }

    /// What [`Self::choose`] answered before, if that is at hand. Only consistent criteria are.
    #[inline(always)]
    pub fn recall(&self, criteria: &TypeCriteria) -> Option<u32> {
        let key = criteria.key()?;
        for slot in self.slots(key, criteria) {
            let memory_type = slot.load(Relaxed) ^ key;
            if memory_type <= TYPE_MASK {
                return Some(memory_type as u32);
            }
        }
        None
    }

    /// The allowed type of the lowest cost, and among those of the lowest index.
    #[inline(always)]
    pub fn choose(&self, criteria: &TypeCriteria) -> Result<u32> {
        match self.recall(criteria) {
            Some(memory_type) => Ok(memory_type),
            None => self.work_out(*criteria),
        }
    }

    #[cold]
    #[inline(never)]
    fn work_out(&self, criteria: TypeCriteria) -> Result<u32> {
        let Preference { required, preferred, avoided } = self.preference(&criteria)?;
        let cost = |&memory_type: &u32| {
            let flags = self.flags(memory_type);
            (preferred & !flags).as_raw().count_ones() + (avoided & flags).as_raw().count_ones()
        };
        let allowed = criteria.allowed & self.usable;
        let allowed = if allowed & !self.on_tile == 0 { allowed } else { allowed & !self.on_tile };
        let chosen = (0..self.count())
            .filter(|&index| allowed >> index & 1 == 1)
            .filter(|&index| self.flags(index).contains(required))
            .min_by_key(cost)
            .ok_or_else(|| {
                failure!(
                    ERROR_FEATURE_NOT_PRESENT,
                    "no usable memory type in memoryTypeBits {allowed:#x} \
                     has the required property flags {required:#x}",
                    allowed = criteria.allowed,
                    required = required.as_raw(),
                )
            })?;
        if let Some(key) = criteria.key().filter(|_| criteria.access.is_consistent())
            && let Some(empty) = self.slots(key, &criteria).find(|slot| slot.load(Relaxed) == 0)
        {
            // If two threads take one slot, the loser's answer is stored when it is next needed.
            empty.store(key | u64::from(chosen), Relaxed);
        }
        Ok(chosen)
    }

    #[inline(always)]
    fn slots(
        &self,
        key: u64,
        criteria: &TypeCriteria,
    ) -> impl Iterator<Item = &AtomicU64> + use<'_> {
        // The allowed types come from the driver, so a hash of them would have to wait for it. They
        // mostly follow from the kind of resource, which is known early.
        let early = u64::from(key as u32) | criteria.purpose.kind as u64;
        let own = (early.wrapping_mul(GOLDEN_RATIO) >> (64 - CACHE_SLOTS.ilog2())) as usize;
        (0..CACHE_PROBES).map(move |probe| &self.cache[(own + probe) % CACHE_SLOTS])
    }

    fn preference(&self, criteria: &TypeCriteria) -> Result<Preference> {
        let none = Flags::empty();
        // All of an integrated GPU's memory is near it, so being mappable counts for more.
        let local = match self.integrated && criteria.preferred.contains(Flags::HOST_VISIBLE) {
            true => none,
            false => Flags::DEVICE_LOCAL,
        };
        let (required, preferred, mut avoided) = match criteria.usage {
            MemoryUsage::UNKNOWN => (none, none, none),
            MemoryUsage::GPU_ONLY => (none, local, none),
            MemoryUsage::CPU_ONLY => (Flags::HOST_VISIBLE | Flags::HOST_COHERENT, none, none),
            MemoryUsage::CPU_TO_GPU => (Flags::HOST_VISIBLE, local, none),
            MemoryUsage::GPU_TO_CPU => (Flags::HOST_VISIBLE, Flags::HOST_CACHED, none),
            MemoryUsage::CPU_COPY => (none, none, Flags::DEVICE_LOCAL),
            MemoryUsage::LAZILY_ALLOCATED => (Flags::LAZILY_ALLOCATED, none, none),
            usage if usage.is_automatic() => self.automatic(criteria)?,
            MemoryUsage(usage) => {
                return Err(misuse!(
                    ERROR_FEATURE_NOT_PRESENT,
                    "usage {usage} is not a VmaMemoryUsage",
                    usage
                ));
            }
        };
        let amd = Flags::DEVICE_COHERENT_AMD | Flags::DEVICE_UNCACHED_AMD;
        if !(criteria.required | criteria.preferred).intersects(amd) {
            avoided |= Flags::DEVICE_UNCACHED_AMD;
        }
        let (required, preferred) = (required | criteria.required, preferred | criteria.preferred);
        Ok(Preference { required, preferred, avoided })
    }

    /// The required, preferred and avoided flags of the `AUTO` usages.
    fn automatic(&self, criteria: &TypeCriteria) -> Result<(Flags, Flags, Flags)> {
        const NONE: Flags = Flags::empty();
        const LOCAL: Flags = Flags::DEVICE_LOCAL;
        const VISIBLE: Flags = Flags::HOST_VISIBLE;
        const CACHED: Flags = Flags::HOST_CACHED;

        if criteria.purpose.usage == 0 {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "the AUTO usages need a buffer's or an image's create info with nonzero usage; \
                 without one, choose the memory by its required and preferred flags"
            ));
        }
        let used_by_gpu = criteria.purpose.is_more_than_transfers();
        let prefers_host = criteria.usage == MemoryUsage::PREFER_HOST;
        let instead = criteria.access.contains(HostAccess::TRANSFER_INSTEAD);
        let staged = instead && used_by_gpu && !self.integrated && !prefers_host;
        let (must_map, should_map) = if instead { (NONE, VISIBLE) } else { (VISIBLE, NONE) };

        Ok(if criteria.access.contains(HostAccess::RANDOM) {
            if staged {
                (NONE, CACHED | LOCAL, NONE)
            } else {
                (must_map, should_map | CACHED, NONE)
            }
        } else if criteria.access.contains(HostAccess::SEQUENTIAL_WRITE) {
            if criteria.usage == MemoryUsage::PREFER_DEVICE || (used_by_gpu && !prefers_host) {
                (must_map, should_map | LOCAL, CACHED)
            } else {
                (must_map, should_map, CACHED | LOCAL)
            }
        } else if prefers_host {
            (NONE, NONE, LOCAL)
        } else {
            (NONE, LOCAL, NONE)
        })
    }
}

impl TypeCriteria {
    /// The criteria in the 59 bits above [`TYPE_MASK`], unless they are too unusual to fit.
    #[inline(always)]
    fn key(&self) -> Option<u64> {
        let (required, preferred) = (self.required.as_raw(), self.preferred.as_raw());
        let purpose = 1
            + u32::from(self.purpose.usage != 0)
            + u32::from(self.purpose.is_more_than_transfers());
        let low = required << 24 | preferred << 16 | self.usage.0 << 7 | purpose << 5;
        let key = u64::from(self.allowed) << 32 | u64::from(low | self.access.bits() << 13);
        ((required | preferred) >> 8 | self.usage.0 >> 6 == 0).then_some(key)
    }
}

fn types_where(
    properties: &vk::PhysicalDeviceMemoryProperties,
    include: impl Fn(&vk::MemoryType) -> bool,
) -> u32 {
    let types = properties.memory_types_as_slice().iter().enumerate();
    types.map(|(index, memory_type)| u32::from(include(memory_type)) << index).sum()
}
