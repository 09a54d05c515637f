//! Memory on its own, and binding resources to it.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::ptr;

use ash::vk;
use vma_core::allocator::{self as inner, Call, ToOptions};
use vma_core::device::{Chain, DeviceMemory, Needs, Purpose, Resource};
use vma_host::LentText;

use crate::owner::Share;
use crate::{AllocationOptions, Allocator, Result, debug_by};

/// A range of device memory, which is freed when this is dropped.
///
/// A [`Buffer`](crate::Buffer) or an [`Image`](crate::Image) comes with its own. Make one yourself
/// for a resource that you have created with Vulkan, or for several that share memory.
pub struct Allocation {
    /// Live for as long as `self`. Its record changes only while `self` is borrowed mutably.
    pub(crate) inner: inner::Allocation,
    pub(crate) share: Share,
}

debug_by!(Allocation: name, memory, memory_type, offset, size);

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it is ours, and nothing borrows from it any more.
        unsafe { self.share.allocator().free("Allocation::drop", self.inner) }
    }
}

impl Allocator {
    /// Allocates memory that meets `requirements`.
    ///
    /// There is no usage to go by, so choose the memory with a pool or
    /// [`MemoryUsage::ByFlags`](crate::MemoryUsage::ByFlags).
    ///
    /// ```
    /// # use ash::vk;
    /// # use vma_ash::{AllocationOptions, MemoryUsage};
    /// # fn example(allocator: &vma_ash::Allocator) -> vma_ash::Result {
    /// let requirements = vk::MemoryRequirements { size: 4096, alignment: 256, memory_type_bits: !0 };
    /// let options = AllocationOptions {
    ///     usage: MemoryUsage::ByFlags,
    ///     required_flags: vk::MemoryPropertyFlags::DEVICE_LOCAL,
    ///     ..Default::default()
    /// };
    /// let allocation = allocator.allocate(&requirements, &options)?;
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn allocate(
        &self,
        requirements: &vk::MemoryRequirements,
        options: &AllocationOptions,
    ) -> Result<Allocation> {
        let (shares, options) = self.check(options)?;
        // SAFETY: the options have been checked, and there is no resource.
        let inner = self.share().run("allocate", |allocator, call| unsafe {
            allocator.allocate(call, &Needs::reported(requirements, Purpose::UNKNOWN), options)
        })?;
        Ok(Allocation { inner, share: shares.take() })
    }

    /// Allocates memory that suits `buffer`, and does not bind it. Choose the memory as for
    /// [`Allocator::allocate`].
    ///
    /// # Safety
    /// `buffer` must be a live buffer of the allocator's device.
    pub unsafe fn allocate_for_buffer(
        &self,
        buffer: vk::Buffer,
        options: &AllocationOptions,
    ) -> Result<Allocation> {
        // SAFETY: passed on to the caller.
        unsafe { self.allocate_for("allocate_for_buffer", buffer, options) }
    }

    /// Allocates memory that suits `image`, and does not bind it. Choose the memory as for
    /// [`Allocator::allocate`].
    ///
    /// # Safety
    /// `image` must be a live image of the allocator's device, and not disjoint.
    pub unsafe fn allocate_for_image(
        &self,
        image: vk::Image,
        options: &AllocationOptions,
    ) -> Result<Allocation> {
        // SAFETY: passed on to the caller.
        unsafe { self.allocate_for("allocate_for_image", image, options) }
    }

    unsafe fn allocate_for(
        &self,
        call: Call,
        resource: impl Resource,
        options: &AllocationOptions,
    ) -> Result<Allocation> {
        let (shares, options) = self.check(options)?;
        // SAFETY: the caller vouches for the resource.
        let inner = self.share().run(call, |allocator, call| unsafe {
            allocator.allocate_for(call, resource, options)
        })?;
        Ok(Allocation { inner, share: shares.take() })
    }

    /// The index of the memory type, among those in `memory_type_bits`, that
    /// [`Allocator::allocate`] would try first.
    pub fn find_memory_type(
        &self,
        memory_type_bits: u32,
        options: &AllocationOptions,
    ) -> Result<u32> {
        let requirements = vk::MemoryRequirements { memory_type_bits, ..Default::default() };
        self.choose_type("find_memory_type", options, |_| {
            Ok(Needs::new(requirements, Purpose::UNKNOWN))
        })
    }

    pub(crate) fn choose_type(
        &self,
        call: Call,
        options: &AllocationOptions,
        needs: impl FnOnce(&inner::Allocator) -> vma_host::Result<Needs>,
    ) -> Result<u32> {
        let options = self.check(options)?.1.to_options();
        self.share()
            .run(call, |allocator, _| allocator.find_memory_type(&needs(allocator)?, &options))
    }
}

impl Allocation {
    /// Gives up ownership. The caller frees the allocation before it drops the share.
    #[inline(always)]
    pub(crate) fn into_parts(self) -> (inner::Allocation, Share) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again.
        (this.inner, unsafe { ptr::read(&this.share) })
    }

    #[inline]
    pub(crate) fn with_memory<T>(&self, read: impl FnOnce(&DeviceMemory) -> T) -> T {
        read(&self.inner.memory().expect("an allocation is live until it is dropped"))
    }

    /// The memory object that it lies in. Other allocations may share that, so do not map, bind or
    /// free it yourself.
    #[inline]
    pub fn memory(&self) -> vk::DeviceMemory {
        self.with_memory(|memory| memory.handle)
    }

    /// The size of the whole memory object, which an API that imports it needs to know.
    pub fn memory_size(&self) -> u64 {
        self.with_memory(|memory| memory.size)
    }

    /// Where it starts in its memory object, in bytes.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.inner.offset()
    }

    /// Its size in bytes, which may exceed that of its buffer.
    #[inline]
    pub fn size(&self) -> u64 {
        self.inner.size()
    }

    /// The index of its memory type.
    #[inline]
    pub fn memory_type(&self) -> u32 {
        self.with_memory(|memory| memory.memory_type)
    }

    /// The properties of its memory type.
    #[inline]
    pub fn properties(&self) -> vk::MemoryPropertyFlags {
        self.with_memory(|memory| memory.properties)
    }

    /// Whether it has its memory object to itself.
    pub fn is_dedicated(&self) -> bool {
        self.inner.is_dedicated()
    }

    /// Its name in dumps and debuggers.
    pub fn name(&self) -> Option<&CStr> {
        let name = self.inner.name();
        // SAFETY: the text stays as it is until `set_name` or `drop`, which take `&mut self`.
        (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })
    }

    /// Gives it a copy of `name`, for dumps and debuggers.
    pub fn set_name(&mut self, name: &CStr) -> Result {
        // SAFETY: the text is borrowed for this call, and `&mut self` keeps readers away.
        self.share.run("set_name", |allocator, _| unsafe {
            allocator.set_name(self.inner, LentText::new(name.as_ptr()))
        })
    }

    /// Binds `buffer` to the allocation, `offset` bytes from its start.
    ///
    /// # Safety
    /// That of `vkBindBufferMemory`. If you bind within [`Move::relocate`](crate::Move::relocate),
    /// the buffer may get the names of the allocation, so do not rename that once it is destroyed.
    pub unsafe fn bind_buffer(&self, offset: u64, buffer: vk::Buffer) -> Result {
        // SAFETY: passed on to the caller.
        unsafe { self.bind("bind_buffer", offset, buffer) }
    }

    /// Binds `image` to the allocation, `offset` bytes from its start.
    ///
    /// # Safety
    /// That of `vkBindImageMemory`, and of [`Allocation::bind_buffer`].
    pub unsafe fn bind_image(&self, offset: u64, image: vk::Image) -> Result {
        // SAFETY: passed on to the caller.
        unsafe { self.bind("bind_image", offset, image) }
    }

    unsafe fn bind(&self, call: Call, offset: u64, resource: impl Resource) -> Result {
        // SAFETY: the caller vouches for the resource.
        self.share.run(call, |allocator, call| unsafe {
            allocator.check_dedication(call, self.inner, Some(resource))?;
            allocator.bind(self.inner, offset, resource, Chain::default())
        })
    }
}
