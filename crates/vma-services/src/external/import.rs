//! Creates a resource in memory that exists already: behind a file descriptor or a host pointer.

use core::ffi::{c_int, c_void};
use core::mem;

use ash::vk::{self, ExternalMemoryFeatureFlags as Ability};

use super::descriptor::Descriptor;
use super::{FD_TYPES, FdFunctions, HOST_TYPES, HandleType, Shareable, one_of, require_dedication};
use crate::functions::functions;
use vma_core::allocator::{
    Allocation, AllocationFlags as Flags, Allocator, Call, INTERNAL, Options,
};
use vma_core::device::{Chain, Dedication, Device, Needs, driver};
use vma_host::{Result, failure, misuse};
use vma_placement::Alignment;

functions! {
    /// That of `VK_EXT_external_memory_host`, and the query for its limit.
    struct HostFunctions {
        get_pointer_properties: PFN_vkGetMemoryHostPointerPropertiesEXT,
        get_device_properties: PFN_vkGetPhysicalDeviceProperties2,
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    Fd(c_int),
    Host(*mut c_void),
}

/// The rest of a `VmaxExternalMemoryInfo`, not yet checked.
#[derive(Clone, Copy, Default)]
pub struct Import {
    /// Empty stands for the source's usual one.
    pub handle_type: HandleType,
    /// Zero stands for the end of the resource, if the source is a descriptor.
    pub size: u64,
    /// Where the resource lies.
    pub offset: u64,
    /// The exporter's. Only an opaque descriptor does not tell for itself.
    pub memory_type: u32,
    /// Whether the exporter dedicated the memory to its resource.
    pub dedicated: bool,
}

/// A source that the driver has accepted so far.
struct Offer {
    memory_type_bits: u32,
    /// What to chain to `vkAllocateMemory`.
    link: Link,
}

enum Link {
    Fd { link: vk::ImportMemoryFdInfoKHR<'static>, _closed_unless_imported: Descriptor },
    Host(vk::ImportMemoryHostPointerInfoEXT<'static>),
}

impl Import {
    /// # Safety
    /// `R` must be `vk::Buffer` or `vk::Image`, `info` resolved and valid for the device, and the
    /// options [valid](crate#safety). `source` must be memory as `self` describes it, and host memory
    /// must stay until the allocation has been freed.
    pub unsafe fn create<R: Shareable>(
        mut self,
        allocator: &Allocator,
        call: Call,
        source: Source,
        info: &R::Info,
        options: &Options,
    ) -> Result<(R, Allocation)> {
        if options.pool.is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "imported memory cannot be in a pool; leave the pool of the allocation create info \
                 null"
            ));
        }
        let device = &allocator.device;
        if self.dedicated {
            require_dedication(device)?;
        }
        let offer = match source {
            Source::Fd(fd) => self.offer_descriptor(device, fd),
            // SAFETY: the caller promises that the pointer leads to the memory that `self`
            // describes.
            Source::Host(pointer) => unsafe { self.offer_pointer(device, pointer) },
        }?;
        // SAFETY: the caller vouches for `info`, and the resource is ours until it is returned.
        unsafe {
            R::declared(device, info, self.handle_type, Ability::IMPORTABLE, |info| {
                allocator.create_with(info, |resource: R| {
                    let needs = self.fit(resource.needs(device, R::purpose(info)), &offer)?;
                    let allocation = offer.accept(allocator, call, &needs, options)?;
                    let equipped = self.equip(allocator, allocation, resource, options);
                    equipped
                        .map(|()| allocation)
                        .inspect_err(|_| allocator.free(INTERNAL, allocation))
                })
            })
        }
    }

    fn offer_descriptor(&mut self, device: &Device, fd: c_int) -> Result<Offer> {
        self.handle_type = one_of(FD_TYPES, self.handle_type)?;
        let query = FdFunctions::require(device)?.get_properties;
        let copy = Descriptor::copy(fd)?;
        let mut answer = vk::MemoryFdPropertiesKHR::default();
        if self.handle_type == HandleType::OPAQUE_FD {
            answer.memory_type_bits = 1u32.unbounded_shl(self.memory_type);
        } else {
            // SAFETY: the descriptor is open and not opaque.
            let result =
                unsafe { query(device.handle, self.handle_type, copy.number(), &mut answer) };
            driver!(result, "vkGetMemoryFdPropertiesKHR")?;
        }
        let link = vk::ImportMemoryFdInfoKHR::default().handle_type(self.handle_type);
        let link = Link::Fd { link: link.fd(copy.number()), _closed_unless_imported: copy };
        Ok(Offer { memory_type_bits: answer.memory_type_bits, link })
    }

    /// # Safety
    /// Unless it is null, `pointer` must lead to `self.size` bytes of the handle type.
    unsafe fn offer_pointer(&mut self, device: &Device, pointer: *mut c_void) -> Result<Offer> {
        self.handle_type = one_of(HOST_TYPES, self.handle_type)?;
        let functions = HostFunctions::load(device).map_err(|_| {
            misuse!(ERROR_FEATURE_NOT_PRESENT, "VK_EXT_external_memory_host is not enabled")
        })?;
        let mut limits = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
        // SAFETY: the device has the struct's extension, since it has that extension's function.
        unsafe { (functions.get_device_properties)(device.physical, &mut all) };
        let page = Alignment::at_least(limits.min_imported_host_pointer_alignment);
        let is_whole = |value| value != 0 && page.padding(value) == 0;
        if !is_whole(pointer.addr() as u64) || !is_whole(self.size) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "pHostPointer {address:#x} and size {size} must be nonzero multiples of \
                 minImportedHostPointerAlignment, {page}",
                address = pointer.addr(),
                size = self.size,
                page = page.get()
            ));
        }
        let (query, mut answer) = (functions.get_pointer_properties, Default::default());
        // SAFETY: the pointer is aligned, and the caller vouches for the rest.
        let result = unsafe { query(device.handle, self.handle_type, pointer, &mut answer) };
        driver!(result, "vkGetMemoryHostPointerPropertiesEXT")?;
        let link = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(self.handle_type);
        let link = Link::Host(link.host_pointer(pointer));
        Ok(Offer { memory_type_bits: answer.memory_type_bits, link })
    }

    /// The needs of the whole memory object, if a resource with `needs` can lie in it.
    fn fit(&self, mut needs: Needs, offer: &Offer) -> Result<Needs> {
        let vk::MemoryRequirements { size, alignment, memory_type_bits } = needs.requirements;
        let dedicated = self.dedicated || needs.dedication == Dedication::Required;
        if dedicated && (self.offset != 0 || matches!(offer.link, Link::Host(_))) {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "the import is dedicated, or the resource requires that; so its offset must be 0, \
                 and it cannot come from a host pointer"
            ));
        }
        let end = self.offset.saturating_add(size);
        let whole = if self.size == 0 { end } else { self.size };
        if end > whole || Alignment::at_least(alignment).padding(self.offset) != 0 {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the resource needs {size} bytes aligned to {alignment}, which offset {offset} in \
                 imported memory of {whole} bytes does not give it",
                size,
                alignment,
                offset = self.offset,
                whole
            ));
        }
        if memory_type_bits & offer.memory_type_bits == 0 {
            return Err(failure!(
                ERROR_INVALID_EXTERNAL_HANDLE,
                "the resource's memoryTypeBits are {memory_type_bits:#x}, but the imported memory \
                 allows only {offered:#x}",
                memory_type_bits,
                offered = offer.memory_type_bits
            ));
        }
        needs.requirements.size = whole;
        needs.requirements.memory_type_bits &= offer.memory_type_bits;
        needs.owner = needs.owner.filter(|_| dedicated);
        Ok(needs)
    }

    /// Does those parts of `options` that [`Offer::accept`] left out.
    ///
    /// # Safety
    /// `resource` must be unbound, and fit in `allocation` at the offset.
    unsafe fn equip<R: Shareable>(
        &self,
        allocator: &Allocator,
        allocation: Allocation,
        resource: R,
        options: &Options,
    ) -> Result {
        if options.flags.contains(Flags::MAPPED) {
            // SAFETY: the allocation is new, and nobody else has seen it.
            unsafe { allocator.map_for_life(allocation) }?;
        }
        if options.flags.contains(Flags::NAMED) {
            // SAFETY: the allocation is new, and nobody else has seen it.
            unsafe { allocator.set_name(allocation, options.name) }?;
        }
        if options.flags.contains(Flags::DONT_BIND) {
            return Ok(());
        }
        // SAFETY: the caller promises that the resource is unbound, and fits at the offset.
        unsafe { allocator.bind(allocation, self.offset, resource, Chain::default()) }
    }
}

impl Offer {
    /// Imports the memory, in such a way that the call succeeds if and only if the driver did, and
    /// so has the descriptor: in one memory type, and with nothing that could fail afterwards.
    fn accept(
        self,
        allocator: &Allocator,
        call: Call,
        needs: &Needs,
        options: &Options,
    ) -> Result<Allocation> {
        let memory_type = allocator.find_memory_type(needs, options)?;
        let pool = allocator.default_pool(memory_type)?;
        let link = match &self.link {
            Link::Fd { link, .. } => (&raw const *link).cast(),
            Link::Host(link) => (&raw const *link).cast(),
        };
        let options = Options {
            flags: (options.flags - Flags::MAPPED - Flags::NAMED - Flags::CAN_ALIAS)
                | Flags::DEDICATED,
            pool: Some(pool),
            // SAFETY: `self` outlives the chain.
            next: unsafe { Chain::new(link) },
            ..*options
        };
        // SAFETY: the pool is the allocator's, and `needs` are those of the resource being
        // imported.
        let allocation = unsafe { allocator.allocate(call, needs, options) }?;
        mem::forget(self);
        Ok(allocation)
    }
}
