//! Buffers and images together with their memory.

use super::{Allocation, AllocationFlags, Allocator, Call, INTERNAL, ToOptions};
use crate::device::{Chain, Dedication, Needs, Object, Purpose, Resource};
use vma_host::{Result, misuse, warning};

impl Allocator {
    /// Creates a resource, allocates its memory and binds the two; or leaves nothing behind.
    ///
    /// # Safety
    /// `info` must be valid for the device, as Vulkan demands of a create info. A pool in `options`
    /// must be this allocator's.
    #[inline(always)]
    pub unsafe fn create<R: Resource>(
        &self,
        call: Call,
        info: &R::Info,
        options: impl ToOptions,
    ) -> Result<(R, Allocation)> {
        let device = &self.device;
        // SAFETY: the caller vouches for `info`, and the resource is ours until it is returned.
        let (resource, allocation) = unsafe {
            self.create_with(
                info,
                #[inline(always)]
                |resource: R| {
                    let needs = resource.needs(device, R::purpose(info));
                    if options.to_options().flags.contains(AllocationFlags::DONT_BIND) {
                        let is_sparse = R::is_sparse(&R::resolved(info));
                        return self.allocate_unbound(call, needs, options, is_sparse);
                    }
                    let allocation = self.allocate(call, &needs, options)?;
                    let (memory, at) = (allocation.memory()?, allocation.offset());
                    memory.prepare_for(needs.purpose);
                    let bound = resource.bind(device, &memory, at, Chain::default());
                    bound.inspect_err(|_| self.undo(allocation))?;
                    Ok(allocation)
                },
            )
        }?;
        self.debug_names.share(allocation, Object::of(resource));
        Ok((resource, allocation))
    }

    /// Only here can a resource be sparse, and Vulkan lets no memory be dedicated to one that is.
    ///
    /// # Safety
    /// That of [`Allocator::allocate_pages`].
    #[cold]
    #[inline(never)]
    unsafe fn allocate_unbound(
        &self,
        call: Call,
        needs: Needs,
        options: impl ToOptions,
        is_sparse: bool,
    ) -> Result<Allocation> {
        let mut options = options.to_options();
        if is_sparse {
            options.flags |= AllocationFlags::CAN_ALIAS;
        }
        // SAFETY: the caller vouches for the pool and the resource.
        let allocation = unsafe { self.allocate(call, &needs, options) }?;
        allocation.memory()?.prepare_for(needs.purpose);
        Ok(allocation)
    }

    /// # Safety
    /// That of [`Allocator::free`].
    #[cold]
    #[inline(never)]
    unsafe fn undo(&self, allocation: Allocation) {
        // SAFETY: the caller gives up the allocation.
        unsafe { self.free(INTERNAL, allocation) };
    }

    /// Checks that the user may bind `resource`, or if that is `None` a new one, to `allocation`.
    ///
    /// Vulkan lets memory that is dedicated to one resource hold no other. Where the driver asked
    /// for that, it may have laid the memory out for its owner. Elsewhere programs get away with it.
    #[inline(always)]
    pub fn check_dedication<R: Resource>(
        &self,
        call: Call,
        allocation: Allocation,
        resource: Option<R>,
    ) -> Result {
        match allocation.block()?.sharing.owner {
            None => {}
            Some(owner) if resource.is_some_and(|resource| owner.is(resource)) => {}
            Some(owner) if owner.dedication != Dedication::Unwanted => {
                return Err(misuse!(
                    ERROR_FEATURE_NOT_PRESENT,
                    "the driver wanted this memory dedicated to another resource; \
                     allocate it with VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT"
                ));
            }
            Some(_) => {
                let warning = warning!(
                    "this bind is invalid in Vulkan, since the memory is dedicated to another resource; \
                     allocate it with VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT"
                );
                self.messages.report(call, &warning);
            }
        }
        Ok(())
    }

    /// Creates a resource in memory that is already allocated.
    ///
    /// # Safety
    /// `info` must be valid for the device, as Vulkan demands of a create info. The allocation must
    /// be a live one of this allocator, and [`Allocator::check_dedication`] must have passed it.
    #[inline]
    pub unsafe fn create_aliasing<R: Resource>(
        &self,
        allocation: Allocation,
        offset: u64,
        info: &R::Info,
    ) -> Result<R> {
        // SAFETY: the caller vouches for `info` and the allocation, and the closure checks the place.
        let created = unsafe {
            self.create_with(info, |resource: R| {
                // Vulkan's validation expects the query, and an overrun would corrupt a neighbour.
                let needs = resource.shared_needs(&self.device, R::FOREIGN).requirements;
                let memory = allocation.memory()?;
                allocation.check_range(offset, needs.size)?;
                let at = allocation.offset() + offset;
                if needs.memory_type_bits >> memory.memory_type & 1 == 0
                    || at & needs.alignment.wrapping_sub(1) != 0
                {
                    return Err(misuse!(
                        ERROR_FEATURE_NOT_PRESENT,
                        "the resource needs alignment {alignment} and memoryTypeBits {bits:#x}, \
                         but would be bound at offset {at} of memory type {memory_type}",
                        alignment = needs.alignment,
                        bits = needs.memory_type_bits,
                        at,
                        memory_type = memory.memory_type
                    ));
                }
                memory.prepare_for(R::purpose(info));
                resource.bind(&self.device, &memory, at, Chain::default())
            })
        };
        let (resource, ()) = created?;
        self.debug_names.name_after(allocation, Object::of(resource));
        Ok(resource)
    }

    /// Creates a resource, and destroys it again unless `equip` succeeds.
    ///
    /// # Safety
    /// `info` must be valid for the device, as Vulkan demands of a create info. If `equip` fails,
    /// it must keep no copy of the resource.
    #[inline(always)]
    pub unsafe fn create_with<R: Resource, T>(
        &self,
        info: &R::Info,
        equip: impl FnOnce(R) -> Result<T>,
    ) -> Result<(R, T)> {
        // SAFETY: the caller vouches for `info`, and nobody else has the resource.
        unsafe {
            R::check(&self.device, info)?;
            let resource = R::create(&self.device, info)?;
            let equipment = equip(resource).inspect_err(|_| resource.destroy(&self.device))?;
            Ok((resource, equipment))
        }
    }

    /// Destroys a resource, unless it is null, and then frees an allocation, if there is one.
    ///
    /// # Safety
    /// The resource must be a live one of the device, which neither the host nor the GPU uses
    /// again. The caller must [give up](super#safety) the allocation.
    #[inline(always)]
    pub unsafe fn destroy_resource<R: Resource>(
        &self,
        call: Call,
        resource: R,
        allocation: Option<Allocation>,
    ) -> Result {
        // An allocation that is gone most likely means a second call, and a dead resource with it.
        allocation.map(Allocation::block).transpose()?;
        if !resource.is_null() {
            // SAFETY: the caller gives up both.
            if unsafe { self.is_adopted(Object::of(resource), allocation) } {
                return Ok(());
            }
            self.debug_names.forget_resource(Object::of(resource), allocation);
            // SAFETY: the caller promises a live resource that nobody uses again.
            unsafe { resource.destroy(&self.device) };
        }
        if let Some(allocation) = allocation {
            // SAFETY: the caller gives up the allocation.
            unsafe { self.free(call, allocation) };
        }
        Ok(())
    }

    /// Allocates memory that suits a resource which the user made.
    ///
    /// # Safety
    /// The resource must be null or a live one of the device. A pool in `options` must be this
    /// allocator's.
    #[inline(always)]
    pub unsafe fn allocate_for<R: Resource>(
        &self,
        call: Call,
        resource: R,
        options: impl ToOptions,
    ) -> Result<Allocation> {
        // SAFETY: the caller vouches for the resource and the pool.
        unsafe {
            let needs = present(resource)?.needs(&self.device, R::FOREIGN);
            self.allocate(call, &needs, options)
        }
    }

    /// # Safety
    /// The allocation must be a live one of this allocator, and binding the resource there must be
    /// valid as Vulkan demands.
    #[inline(always)]
    pub unsafe fn bind<R: Resource>(
        &self,
        allocation: Allocation,
        offset: u64,
        resource: R,
        next: Chain,
    ) -> Result {
        let memory = allocation.memory()?;
        allocation.check_range(offset, 1)?;
        // The resource is most likely the one that the allocation was made for, or its successor.
        let likely = Purpose { usage: allocation.image_usage().as_raw().into(), ..R::FOREIGN };
        memory.prepare_for(if likely.is_mapped_by_driver() { likely } else { R::FOREIGN });
        // SAFETY: the caller promises that this bind is valid.
        unsafe {
            present(resource)?.bind(&self.device, &memory, allocation.offset() + offset, next)
        }?;
        self.debug_names.name_after(allocation, Object::of(resource));
        Ok(())
    }

    /// What a resource would need, from a query if the device has one and a trial if not.
    ///
    /// # Safety
    /// `info` must be valid for the device, as Vulkan demands of a create info. Its sizes may be
    /// zero.
    #[inline]
    pub unsafe fn foresee_needs<R: Resource>(&self, info: &R::Info) -> Result<Needs> {
        let (device, info) = (&self.device, &R::example(info));
        // SAFETY: the caller vouches for `info`, and nobody else has the resource.
        unsafe {
            R::check_whole(info)?;
            if let Some(needs) = R::foresee_needs(device, info) {
                return Ok(needs);
            }
            let resource = R::create(device, info)?;
            let needs = resource.needs(device, R::purpose(info));
            resource.destroy(device);
            Ok(Needs { owner: None, ..needs })
        }
    }
}

#[inline(always)]
fn present<R: Resource>(resource: R) -> Result<R> {
    match resource.is_null() {
        true => Err(misuse!(ERROR_INITIALIZATION_FAILED, "the buffer or image is null")),
        false => Ok(resource),
    }
}
