//! Makes and frees memory objects.

use core::ffi::c_void;

use ash::vk::{self, Handle};

use super::mapping::Mapping;
use super::memory_chain::ChainCopy;
use super::resources::Owner;
use super::{Chain, Device, Features, ResultName};
use vma_host::{Error, Result, Severity};

pub type MemoryCallback =
    unsafe extern "system" fn(*mut c_void, u32, vk::DeviceMemory, vk::DeviceSize, *mut c_void);

/// The user's callbacks for every memory object that is made or freed.
#[derive(Clone, Copy, Default)]
pub struct MemoryCallbacks {
    pub allocated: Option<MemoryCallback>,
    pub freeing: Option<MemoryCallback>,
    pub user_data: *mut c_void,
}

// SAFETY: only a `Device` calls them, whose maker promises that they take their data on any thread.
unsafe impl Send for MemoryCallbacks {}
// SAFETY: as for `Send`.
unsafe impl Sync for MemoryCallbacks {}

/// One `VkDeviceMemory`.
#[repr(C)]
pub struct DeviceMemory {
    pub handle: vk::DeviceMemory,
    pub size: u64,
    pub memory_type: u32,
    pub properties: vk::MemoryPropertyFlags,
    pub(super) mapping: Mapping,
    #[cfg(windows)]
    pub(super) exported: vma_host::Lock<super::win32::Exported>,
}

/// A memory object to make.
#[derive(Clone, Copy)]
pub(crate) struct MemoryInfo {
    pub memory_type: u32,
    pub size: u64,
    /// Whether several allocations will share it.
    pub shared: bool,
    /// The one resource that may be bound to it.
    pub owner: Option<Owner>,
    /// Whether a buffer in it might be asked for its device address.
    pub addressable: bool,
    pub priority: f32,
    pub next: Chain,
    /// The heap's usage may not pass this.
    pub ceiling: u64,
}

/// What a memory object has to do with the world outside its device.
#[derive(Clone, Copy)]
pub struct Sharing {
    pub exportable: vk::ExternalMemoryHandleTypeFlags,
    /// Its contents were there before us, and may be wanted after us.
    pub imported: bool,
    /// It is imported, or its chain has a struct that we do not know and that may import.
    pub may_be_imported: bool,
    /// The resource that the driver knows it as dedicated to, which an importer must repeat.
    pub owner: Option<Owner>,
}

impl Device {
    /// How the memory that `info` makes is shared.
    pub(crate) fn sharing(
        &self,
        MemoryInfo { next, memory_type, owner, .. }: &MemoryInfo,
    ) -> Sharing {
        let imported = next.imports_memory();
        let exportable = match next.find::<vk::ExportMemoryAllocateInfo>() {
            Some(own) => own.handle_types,
            // Its resource declares the handle type of the import, and could not be bound to
            // memory that is exportable as another (VUID-vkBindBufferMemory-memory-02726).
            None if imported => vk::ExternalMemoryHandleTypeFlags::empty(),
            None => self.exports_of(*memory_type),
        };
        // Host memory cannot be dedicated (VUID-VkMemoryAllocateInfo-pNext-02806).
        let is_host_memory =
            imported && next.find::<vk::ImportMemoryHostPointerInfoEXT>().is_some();
        let owner = match next.find::<vk::MemoryDedicatedAllocateInfo>() {
            Some(&vk::MemoryDedicatedAllocateInfo { buffer, image, .. }) => {
                let own = Owner { buffer, image, ..Owner::default() };
                (!buffer.is_null() || !image.is_null()).then_some(own)
            }
            None => owner.filter(|_| self.can_dedicate() && !is_host_memory),
        };
        let may_be_imported = imported || next.has_unknown_memory_info();
        Sharing { exportable, imported, may_be_imported, owner }
    }

    /// Whether the driver can be told that a memory object is for one resource.
    pub fn can_dedicate(&self) -> bool {
        self.functions.buffer_requirements2.is_some()
    }

    /// What memory of a type is exportable as, unless the user's chain says otherwise.
    pub fn exports_of(&self, memory_type: u32) -> vk::ExternalMemoryHandleTypeFlags {
        self.export_handle_types[memory_type as usize]
    }

    /// One bit for each memory type that [`Self::exports_of`] makes exportable.
    pub fn exportable_types(&self) -> u32 {
        let types = (0..self.memory_types.count()).filter(|&it| !self.exports_of(it).is_empty());
        types.fold(0, |bits, memory_type| bits | 1 << memory_type)
    }

    /// `allocator` is the handle that the user's callback expects.
    pub(crate) fn allocate(
        &self,
        info: &MemoryInfo,
        allocator: *mut c_void,
    ) -> Result<DeviceMemory> {
        let &MemoryInfo { memory_type, size, ceiling, .. } = info;
        let reservation = self.reserve(memory_type, size, ceiling)?;
        let handle = self.ask_driver(info).inspect_err(|_| self.cancel(reservation))?;
        let memory = DeviceMemory {
            handle,
            size,
            memory_type,
            properties: self.memory_types.flags(memory_type),
            // The owner of dedicated memory may map it directly, so we must not hold on to it.
            mapping: Mapping::new(info.shared && self.lasting_mappings),
            #[cfg(windows)]
            exported: Default::default(),
        };
        self.notify(self.memory_callbacks.allocated, &memory, allocator);
        Ok(memory)
    }

    /// Frees the memory, which also unmaps it.
    ///
    /// # Safety
    /// The memory must be this device's, and neither the host nor the GPU may use it again.
    pub(crate) unsafe fn free(&self, memory: &DeviceMemory, allocator: *mut c_void) {
        self.notify(self.memory_callbacks.freeing, memory, allocator);
        #[cfg(windows)]
        memory.exported.lock().close();
        // SAFETY: the caller promises that the memory is this device's, and no longer in use.
        unsafe {
            (self.functions.free_memory)(self.handle, memory.handle, self.allocation_callbacks());
        }
        self.unreserve(memory.memory_type, memory.size);
    }

    fn notify(&self, callback: Option<MemoryCallback>, memory: &DeviceMemory, who: *mut c_void) {
        let user_data = self.memory_callbacks.user_data;
        if let Some(callback) = callback {
            // SAFETY: `Device::new`'s caller vouched for the callback.
            unsafe { callback(who, memory.memory_type, memory.handle, memory.size, user_data) };
        }
    }

    fn ask_driver(&self, info: &MemoryInfo) -> Result<vk::DeviceMemory> {
        let Sharing { exportable, owner, .. } = self.sharing(info);
        let Owner { buffer, image, .. } = owner.unwrap_or_default();
        let mut dedicated = vk::MemoryDedicatedAllocateInfo { buffer, image, ..Default::default() };
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(exportable);
        let mut address =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let priority = if info.priority.is_nan() { 0.0 } else { info.priority.clamp(0.0, 1.0) };
        let mut priority = vk::MemoryPriorityAllocateInfoEXT::default().priority(priority);

        let has = |feature| self.features.contains(feature);
        let addressable = info.addressable && has(Features::DEVICE_ADDRESS);
        let mut copy = ChainCopy::default();
        let mut next =
            if addressable { copy.adding_flags(info.next, address.flags)? } else { info.next.0 };
        // A chain may hold each struct once, and the user's own comes before ours.
        macro_rules! chain_if {
            ($wanted:expr, $link:ident: $type:ident) => {
                if $wanted && info.next.find::<vk::$type>().is_none() {
                    $link.p_next = next;
                    next = (&raw const $link).cast();
                }
            };
        }
        chain_if!(owner.is_some(), dedicated: MemoryDedicatedAllocateInfo);
        chain_if!(addressable, address: MemoryAllocateFlagsInfo);
        chain_if!(has(Features::MEMORY_PRIORITY), priority: MemoryPriorityAllocateInfoEXT);
        chain_if!(!exportable.is_empty(), export: ExportMemoryAllocateInfo);

        let allocate_info = vk::MemoryAllocateInfo {
            p_next: next,
            allocation_size: info.size,
            memory_type_index: info.memory_type,
            ..Default::default()
        };
        let mut handle = vk::DeviceMemory::null();
        let callbacks = self.allocation_callbacks();
        // SAFETY: the chain holds structs of enabled features, and the user's, who vouched for them.
        match unsafe {
            (self.functions.allocate_memory)(self.handle, &allocate_info, callbacks, &mut handle)
        } {
            vk::Result::SUCCESS => Ok(handle),
            code => {
                let heap = self.memory_types.heap(info.memory_type).into();
                let usage = self.heap_of(info.memory_type).usage().saturating_sub(info.size);
                let values = [code.as_raw() as u64, info.size, heap, usage];
                Err(Error::new(
                    Severity::Failure,
                    code,
                    values,
                    |[code, size, heap, usage], out| {
                        write!(
                            out,
                            "vkAllocateMemory returned {} for {size} bytes of heap {heap}, \
                         in which {usage} bytes are in use",
                            ResultName(code)
                        )
                    },
                ))
            }
        }
    }
}
