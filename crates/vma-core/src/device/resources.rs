//! Buffers and images behind one trait, so that the layers above say everything once.

use core::ptr;

use ash::vk::{self, Handle};

use super::chain::{BufferUsage2, ImageFlags2, ImageUsage2};
use super::{Chain, Device, DeviceMemory, Features, driver};
use vma_host::{Error, Result, misuse, refusal};
use vma_placement::Kind;

/// What a resource is for, as far as that is known.
#[derive(Clone, Copy)]
pub struct Purpose {
    pub kind: Kind,
    /// The buffer's or image's usage flags, or zero if they are unknown.
    pub usage: u64,
}

impl Purpose {
    pub const UNKNOWN: Self = Self { kind: Kind::Unknown, usage: 0 };

    #[inline(always)]
    pub fn is_more_than_transfers(self) -> bool {
        // `TRANSFER_SRC` and `TRANSFER_DST` are these two bits for buffers and for images.
        self.usage & !0b11 != 0
    }

    /// Whether it can be both the source and the destination of a copy.
    pub fn can_be_copied(self) -> bool {
        self.usage & 0b11 == 0b11
    }

    /// Whether this is known to be a buffer that is only copied to or from.
    pub fn is_staging(self) -> bool {
        self.kind == Kind::Buffer && self.usage != 0 && !self.is_more_than_transfers()
    }

    /// Whether the resource might be asked for its device address.
    pub fn may_need_address(self) -> bool {
        let addressed = self.usage == 0 || self.usage & DEVICE_ADDRESS_USAGE != 0;
        self.kind == Kind::Buffer && addressed
    }

    /// Whether this is an image whose bytes the driver itself reads or writes on the host.
    #[inline(always)]
    pub fn is_mapped_by_driver(self) -> bool {
        use vk::ImageUsageFlags as Usage;
        let on_host = Usage::HOST_TRANSFER_EXT | Usage::FRAGMENT_DENSITY_MAP_EXT;
        self.kind != Kind::Buffer && self.usage & u64::from(on_host.as_raw()) != 0
    }
}

const DEVICE_ADDRESS_USAGE: u64 = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw() as u64;

/// What the driver thinks of giving a resource a memory object of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dedication {
    #[default]
    Unwanted,
    Preferred,
    Required,
}

/// A buffer or an image. The other handle is null.
#[derive(Clone, Copy, Default)]
pub struct Owner {
    pub(super) buffer: vk::Buffer,
    pub(super) image: vk::Image,
    pub dedication: Dedication,
}

impl Owner {
    #[inline(always)]
    pub fn is(self, resource: impl Resource) -> bool {
        self.buffer.as_raw() | self.image.as_raw() == resource.as_raw()
    }
}

/// The memory that a resource needs.
#[derive(Clone, Copy)]
pub struct Needs {
    pub requirements: vk::MemoryRequirements,
    pub purpose: Purpose,
    pub dedication: Dedication,
    pub owner: Option<Owner>,
}

impl Needs {
    /// For memory that is not tied to one resource.
    #[inline(always)]
    pub fn new(requirements: vk::MemoryRequirements, purpose: Purpose) -> Self {
        Self { requirements, purpose, dedication: Dedication::Unwanted, owner: None }
    }

    /// [`Needs::new`] for requirements that were written a moment ago. A load of the bits together
    /// with their padding, as the compiler would have it, waits some 5 ns for that store.
    #[inline(always)]
    pub fn reported(requirements: &vk::MemoryRequirements, purpose: Purpose) -> Self {
        // SAFETY: the pointer comes from a reference.
        let memory_type_bits = unsafe { ptr::read_volatile(&requirements.memory_type_bits) };
        let &vk::MemoryRequirements { size, alignment, .. } = requirements;
        Self::new(vk::MemoryRequirements { size, alignment, memory_type_bits }, purpose)
    }

    /// Runs one of the `vkGet…MemoryRequirements2` family.
    #[inline(always)]
    fn query(purpose: Purpose, query: impl FnOnce(&mut vk::MemoryRequirements2)) -> Self {
        let mut dedicated = vk::MemoryDedicatedRequirements::default();
        let p_next = (&raw mut dedicated).cast();
        let mut all = vk::MemoryRequirements2 { p_next, ..Default::default() };
        query(&mut all);
        let dedication = if dedicated.requires_dedicated_allocation != vk::FALSE {
            Dedication::Required
        } else if dedicated.prefers_dedicated_allocation != vk::FALSE {
            Dedication::Preferred
        } else {
            Dedication::Unwanted
        };
        Self { dedication, ..Self::reported(&all.memory_requirements, purpose) }
    }
}

/// A `VkBuffer` or a `VkImage`.
pub trait Resource: Handle + Copy + Default {
    type Info;
    /// The purpose of a resource that somebody else created.
    const FOREIGN: Purpose;

    /// `info` with the usage and flags that the driver goes by. A struct in its chain may replace
    /// either, and its low 32 bits then stand in the member, which the driver ignores.
    ///
    /// Whatever reads those members of a user's create info must read them from this.
    ///
    /// # Safety
    /// The chain of `info` must be valid.
    unsafe fn resolved(info: &Self::Info) -> Self::Info;

    /// Its usage has all 64 bits of a chained one.
    ///
    /// # Safety
    /// The chain of `info` must be valid.
    unsafe fn purpose(info: &Self::Info) -> Purpose;

    /// `info` is [`Resource::resolved`].
    fn is_sparse(info: &Self::Info) -> bool;

    /// Refuses what no driver may be asked to create, or what we could not bind.
    ///
    /// # Safety
    /// The chain of `info` must be valid.
    unsafe fn check(device: &Device, info: &Self::Info) -> Result;

    /// The part of that check which refuses a resource that has no requirements as a whole.
    ///
    /// # Safety
    /// The chain of `info` must be valid.
    unsafe fn check_whole(_: &Self::Info) -> Result {
        Ok(())
    }

    /// `info` with sizes that a driver may be asked about. Programs that only want a memory type
    /// may leave them zero, and Vulkan lets no size change which types a resource allows.
    fn example(info: &Self::Info) -> Self::Info;

    /// # Safety
    /// `info` must be valid for `device`, as Vulkan demands of a create info.
    unsafe fn create(device: &Device, info: &Self::Info) -> Result<Self>;

    /// # Safety
    /// The resource must be a live one of `device`. Neither the host nor the GPU may use it again.
    unsafe fn destroy(self, device: &Device);

    /// # Safety
    /// The resource must be a live one of `device`.
    unsafe fn needs(self, device: &Device, purpose: Purpose) -> Needs;

    /// [`Resource::needs`], without asking about dedicated memory.
    ///
    /// # Safety
    /// The resource must be a live one of `device`.
    unsafe fn shared_needs(self, device: &Device, purpose: Purpose) -> Needs;

    /// What a resource would need, if the device can tell without making one.
    ///
    /// # Safety
    /// `info` must be valid for `device`, as Vulkan demands of a create info.
    unsafe fn foresee_needs(device: &Device, info: &Self::Info) -> Option<Needs>;

    /// # Safety
    /// The resource and `memory` must be of `device`, and binding them at `at` must be valid as
    /// Vulkan demands.
    unsafe fn bind(self, device: &Device, memory: &DeviceMemory, at: u64, next: Chain) -> Result;
}

/// The methods in which buffers and images differ only by names.
macro_rules! common_methods {
    (
        $field:ident,
        $create:ident: $create_name:literal,
        $destroy:ident,
        $requirements:ident,
        $requirements2:ident: $RequirementsInfo:ident,
        $info_requirements:ident: $InfoRequirements:ident,
        $bind:ident: $bind_name:literal,
        $bind2:ident: $BindInfo:ident $(,)?
    ) => {
        #[inline(always)]
        unsafe fn create(device: &Device, info: &Self::Info) -> Result<Self> {
            let (mut created, callbacks) = (Self::null(), device.allocation_callbacks());
            let create = device.functions.$create;
            // SAFETY: the caller promises handles and infos that are valid for `device`.
            let result = unsafe { create(device.handle, info, callbacks, &mut created) };
            driver!(result, $create_name).map(|()| created)
        }

        #[inline(always)]
        unsafe fn destroy(self, device: &Device) {
            // SAFETY: the caller promises handles and infos that are valid for `device`.
            unsafe {
                (device.functions.$destroy)(device.handle, self, device.allocation_callbacks())
            }
        }

        #[inline(always)]
        unsafe fn needs(self, device: &Device, purpose: Purpose) -> Needs {
            let needs = if let Some(query) = device.functions.$requirements2 {
                let info = vk::$RequirementsInfo::default().$field(self);
                // SAFETY: the caller promises handles and infos that are valid for `device`.
                Needs::query(purpose, |all| unsafe { query(device.handle, &info, all) })
            } else {
                // SAFETY: the caller promises handles and infos that are valid for `device`.
                unsafe { self.shared_needs(device, purpose) }
            };
            let owner = Owner { $field: self, dedication: needs.dedication, ..Owner::default() };
            Needs { owner: Some(owner), ..needs }
        }

        #[inline(always)]
        unsafe fn shared_needs(self, device: &Device, purpose: Purpose) -> Needs {
            let mut requirements = vk::MemoryRequirements::default();
            // SAFETY: the caller promises handles and infos that are valid for `device`.
            unsafe { (device.functions.$requirements)(device.handle, self, &mut requirements) };
            Needs::reported(&requirements, purpose)
        }

        #[inline]
        unsafe fn foresee_needs(device: &Device, info: &Self::Info) -> Option<Needs> {
            // SAFETY: the caller promises that the chain of `info` is valid.
            let foreseeable = Self::foreseeable(info, unsafe { Chain::new(info.p_next) });
            let query = device.functions.$info_requirements.filter(|_| foreseeable)?;
            let wrapped = vk::$InfoRequirements::default().create_info(info);
            // SAFETY: the caller promises handles and infos that are valid for `device`.
            unsafe {
                let purpose = Self::purpose(info);
                Some(Needs::query(purpose, |all| query(device.handle, &wrapped, all)))
            }
        }

        #[inline(always)]
        unsafe fn bind(
            self,
            device: &Device,
            memory: &DeviceMemory,
            at: u64,
            next: Chain,
        ) -> Result {
            let result = if next.is_empty() {
                let bind = device.functions.$bind;
                // SAFETY: the caller promises a valid bind, and no map or unmap overlaps it.
                memory.excluding_maps(|| unsafe { bind(device.handle, self, memory.handle, at) })
            } else {
                let bind = device.functions.$bind2.ok_or_else(no_bind2)?;
                let info = vk::$BindInfo { p_next: next.0, ..Default::default() };
                let info = info.$field(self).memory(memory.handle).memory_offset(at);
                // SAFETY: the caller promises a valid bind and chain, and no map or unmap overlaps it.
                memory.excluding_maps(|| unsafe { bind(device.handle, 1, &info) })
            };
            driver!(result, $bind_name)
        }
    };
}

fn no_bind2() -> Error {
    refusal!(
        ERROR_EXTENSION_NOT_PRESENT,
        "binding with a pNext needs Vulkan 1.1 or the allocator's KHR_BIND_MEMORY2 flag"
    )
}

/// Whether the `vkGetDevice…MemoryRequirements` functions accept a create info.
trait Foreseeable: Resource {
    fn foreseeable(info: &Self::Info, chain: Chain) -> bool;
}

impl Foreseeable for vk::Buffer {
    fn foreseeable(_: &Self::Info, _: Chain) -> bool {
        true
    }
}

impl Foreseeable for vk::Image {
    fn foreseeable(info: &Self::Info, chain: Chain) -> bool {
        // The layout of such images is known only once they exist.
        info.tiling != vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
            && chain.find::<vk::ImageSwapchainCreateInfoKHR>().is_none()
    }
}

impl Resource for vk::Buffer {
    type Info = vk::BufferCreateInfo<'static>;
    const FOREIGN: Purpose = Purpose { kind: Kind::Buffer, usage: 0 };

    #[inline(always)]
    unsafe fn resolved(info: &Self::Info) -> Self::Info {
        // SAFETY: the caller promises that the chain of `info` is valid.
        info.usage(vk::BufferUsageFlags::from_raw(unsafe { Self::purpose(info) }.usage as u32))
    }

    #[inline(always)]
    unsafe fn purpose(info: &Self::Info) -> Purpose {
        // SAFETY: the caller promises that the chain of `info` is valid.
        let chain = unsafe { Chain::new(info.p_next) };
        let usage = chain.find::<BufferUsage2>().map_or(info.usage.as_raw().into(), |it| it.bits);
        Purpose { kind: Kind::Buffer, usage }
    }

    #[inline(always)]
    fn is_sparse(info: &Self::Info) -> bool {
        info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING)
    }

    #[inline(always)]
    unsafe fn check(device: &Device, info: &Self::Info) -> Result {
        if info.size == 0 {
            return Err(refusal!(ERROR_INITIALIZATION_FAILED, "the buffer's size is 0"));
        }
        // SAFETY: the caller promises that the chain of `info` is valid.
        let usage = unsafe { Self::purpose(info) }.usage;
        if usage & DEVICE_ADDRESS_USAGE != 0 && !device.features.contains(Features::DEVICE_ADDRESS)
        {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "usage {usage:#x} has SHADER_DEVICE_ADDRESS, \
                 but the allocator lacks VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT",
                usage
            ));
        }
        if info.size > MAX_BUFFER_SIZE {
            return Err(refusal!(
                ERROR_OUT_OF_DEVICE_MEMORY,
                "no heap is large enough for a buffer of {size} bytes",
                size = info.size
            ));
        }
        Ok(())
    }

    #[inline(always)]
    fn example(info: &Self::Info) -> Self::Info {
        if (1..=MAX_BUFFER_SIZE).contains(&info.size) { *info } else { info.size(1) }
    }

    common_methods! {
        buffer,
        create_buffer: "vkCreateBuffer",
        destroy_buffer,
        buffer_requirements,
        buffer_requirements2: BufferMemoryRequirementsInfo2,
        buffer_info_requirements: DeviceBufferMemoryRequirements,
        bind_buffer: "vkBindBufferMemory",
        bind_buffer2: BindBufferMemoryInfo,
    }
}

/// Drivers round sizes up, and one near 2⁶⁴ would come back as a small requirement.
const MAX_BUFFER_SIZE: u64 = i64::MAX as u64;

impl Resource for vk::Image {
    type Info = vk::ImageCreateInfo<'static>;
    const FOREIGN: Purpose = Purpose { kind: Kind::UnknownImage, usage: 0 };

    #[inline(always)]
    unsafe fn resolved(info: &Self::Info) -> Self::Info {
        // SAFETY: the caller promises that the chain of `info` is valid.
        let (chain, purpose) = unsafe { (Chain::new(info.p_next), Self::purpose(info)) };
        let flags = chain.find::<ImageFlags2>().map_or(info.flags.as_raw(), |it| it.bits as u32);
        info.usage(vk::ImageUsageFlags::from_raw(purpose.usage as u32))
            .flags(vk::ImageCreateFlags::from_raw(flags))
    }

    #[inline(always)]
    unsafe fn purpose(info: &Self::Info) -> Purpose {
        let kind = match info.tiling {
            vk::ImageTiling::OPTIMAL => Kind::OptimalImage,
            vk::ImageTiling::LINEAR => Kind::LinearImage,
            // Vulkan counts such an image as linear only with one modifier, which the driver picks.
            _ => Kind::UnknownImage,
        };
        // SAFETY: the caller promises that the chain of `info` is valid.
        let chain = unsafe { Chain::new(info.p_next) };
        let usage = chain.find::<ImageUsage2>().map_or(info.usage.as_raw().into(), |it| it.bits);
        Purpose { kind, usage }
    }

    #[inline(always)]
    fn is_sparse(info: &Self::Info) -> bool {
        info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING)
    }

    #[inline(always)]
    unsafe fn check(_: &Device, info: &Self::Info) -> Result {
        let vk::Extent3D { width, height, depth } = info.extent;
        if width == 0 || height == 0 || depth == 0 {
            return Err(refusal!(
                ERROR_INITIALIZATION_FAILED,
                "the image's extent, {width} x {height} x {depth}, is empty",
                width,
                height,
                depth
            ));
        }
        if info.mip_levels == 0 || info.array_layers == 0 {
            return Err(refusal!(
                ERROR_INITIALIZATION_FAILED,
                "the image has {levels} mip levels and {layers} array layers; neither may be 0",
                levels = info.mip_levels,
                layers = info.array_layers
            ));
        }
        // SAFETY: the caller promises that the chain of `info` is valid.
        unsafe { Self::check_whole(info) }
    }

    #[inline(always)]
    unsafe fn check_whole(info: &Self::Info) -> Result {
        // SAFETY: the caller promises that the chain of `info` is valid.
        if unsafe { Self::resolved(info) }.flags.contains(vk::ImageCreateFlags::DISJOINT) {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "a DISJOINT image needs an allocation for each plane, from vmaAllocateMemory"
            ));
        }
        Ok(())
    }

    #[inline(always)]
    fn example(info: &Self::Info) -> Self::Info {
        let vk::Extent3D { width, height, depth } = info.extent;
        let [width, height, depth, levels, layers] =
            [width, height, depth, info.mip_levels, info.array_layers].map(|count| count.max(1));
        info.extent(vk::Extent3D { width, height, depth }).mip_levels(levels).array_layers(layers)
    }

    common_methods! {
        image,
        create_image: "vkCreateImage",
        destroy_image,
        image_requirements,
        image_requirements2: ImageMemoryRequirementsInfo2,
        image_info_requirements: DeviceImageMemoryRequirements,
        bind_image: "vkBindImageMemory",
        bind_image2: BindImageMemoryInfo,
    }
}
