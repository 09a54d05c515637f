// Simulated buffers and images, and their memory requirements.
#include "driver.hpp"

#include <algorithm>

namespace sim {
namespace {

constexpr VkDeviceSize DEFAULT_BUFFER_ALIGNMENT = 16;
constexpr VkDeviceSize DEFAULT_IMAGE_ALIGNMENT = 256;

uint32_t allowed_types(const SimGpu& gpu, bool is_protected, bool is_transient) {
    uint32_t bits = 0;
    for (uint32_t type = 0; type < gpu.type_count; ++type) {
        VkMemoryPropertyFlags flags = gpu.types[type].propertyFlags;
        if (bool(flags & VK_MEMORY_PROPERTY_PROTECTED_BIT) == is_protected &&
            (is_transient || !(flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT))) {
            bits |= 1u << type;
        }
    }
    return bits;
}

Resource describe(Sim& sim, const VkBufferCreateInfo& info) {
    const SimResourceRules& rules = sim.options.resources;
    auto* chained = find_in_chain<const VkBufferUsageFlags2CreateInfoKHR>(
        info.pNext, VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR);
    Resource buffer;
    buffer.is_sparse = info.flags & VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    buffer.usage = chained ? chained->usage : info.usage;
    buffer.buffer = info;
    buffer.buffer.pNext = buffer.buffer.pQueueFamilyIndices = nullptr;
    buffer.prefers_dedicated = rules.prefers_dedicated;
    buffer.requires_dedicated = rules.requires_dedicated;
    buffer.binding.requirements = {
        info.size, rules.buffer_alignment ? rules.buffer_alignment : DEFAULT_BUFFER_ALIGNMENT,
        rules.buffer_type_bits
            ? rules.buffer_type_bits
            : allowed_types(sim.gpu, info.flags & VK_BUFFER_CREATE_PROTECTED_BIT, false)};
    if (buffer.is_sparse) {
        buffer.binding.requirements.size =
            (info.size + sim.sparse.buffer_padding + PAGE - 1) / PAGE * PAGE;
        buffer.binding.requirements.alignment = PAGE;
    }
    sim.log.buffer_usage = buffer.usage;
    if (info.sharingMode == VK_SHARING_MODE_CONCURRENT) {
        sim.log.sharing_families = info.queueFamilyIndexCount;
    }
    sim.require(info.sType == VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, "buffer: wrong sType");
    sim.require(info.size > 0, "buffer: the size is zero");
    sim.require(buffer.usage != 0, "buffer: the usage is zero");
    return buffer;
}

VkDeviceSize image_size(const VkImageCreateInfo& info) {
    VkDeviceSize texels = 0;
    for (uint32_t level = 0; level < std::min(info.mipLevels, 32u); ++level) {
        auto shrunk = [level](uint32_t side) { return VkDeviceSize{std::max(side >> level, 1u)}; };
        texels +=
            shrunk(info.extent.width) * shrunk(info.extent.height) * shrunk(info.extent.depth);
    }
    return texels * info.arrayLayers * std::max<VkDeviceSize>(info.samples, 1) * TEXEL_BYTES;
}

// The create info with the usage and flags that its chain replaces.
VkImageCreateInfo resolve(VkImageCreateInfo info) {
    if (auto* wide = find_in_chain<const VkImageUsageFlags2CreateInfoKHR>(
            info.pNext, VK_STRUCTURE_TYPE_IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR)) {
        info.usage = static_cast<VkFlags>(wide->usage);
    }
    if (auto* wide = find_in_chain<const VkImageCreateFlags2CreateInfoKHR>(
            info.pNext, VK_STRUCTURE_TYPE_IMAGE_CREATE_FLAGS_2_CREATE_INFO_KHR)) {
        info.flags = static_cast<VkFlags>(wide->flags);
    }
    return info;
}

Resource describe(Sim& sim, const VkImageCreateInfo& given) {
    const VkImageCreateInfo info = resolve(given);
    const SimResourceRules& rules = sim.options.resources;
    Resource image;
    image.is_image = true;
    image.is_optimal = info.tiling == VK_IMAGE_TILING_OPTIMAL;
    image.is_sparse = info.flags & VK_IMAGE_CREATE_SPARSE_BINDING_BIT;
    image.usage = info.usage;
    image.image = info;
    image.image.pNext = image.image.pQueueFamilyIndices = nullptr;
    image.prefers_dedicated = rules.prefers_dedicated;
    image.requires_dedicated = rules.requires_dedicated;
    image.binding.requirements = {
        image_size(info), rules.image_alignment ? rules.image_alignment : DEFAULT_IMAGE_ALIGNMENT,
        rules.image_type_bits
            ? rules.image_type_bits
            : allowed_types(sim.gpu, info.flags & VK_IMAGE_CREATE_PROTECTED_BIT,
                            info.usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT)};
    if (image.is_sparse) {
        image.binding.requirements.alignment = PAGE;
    }
    sim.require(info.sType == VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, "image: wrong sType");
    sim.require(info.extent.width && info.extent.height && info.extent.depth && info.mipLevels &&
                    info.arrayLayers,
                "image: a side, the mip levels or the layers are zero");
    sim.require(image.usage != 0, "image: the usage is zero");
    return image;
}

template <typename Info, typename Handle>
VKAPI_ATTR VkResult VKAPI_CALL create(VkDevice device, const Info* info,
                                      const VkAllocationCallbacks* callbacks, Handle* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    Resource resource = describe(sim, *info);
    VkResult injected = sim.enter(lock, resource.is_image ? SIM_CREATE_IMAGE : SIM_CREATE_BUFFER);
    if (injected != VK_SUCCESS) {
        *out = (Handle)GARBAGE;
        return injected;
    }
    resource.callbacks = callbacks ? *callbacks : VkAllocationCallbacks{};
    uint64_t handle = sim.new_handle();
    sim.resources[handle] = resource;
    if (resource.is_sparse) {
        add_sparse_resource(sim, handle, resource);
    }
    (resource.is_image ? sim.usage.images : sim.usage.buffers) += 1;
    *out = (Handle)handle;
    return VK_SUCCESS;
}

void destroy(Sim& sim, const char* function, uint64_t handle, const Resource* resource,
             const VkAllocationCallbacks* callbacks) {
    if (!resource) {
        return;
    }
    sim.require_same_callbacks(function, resource->callbacks, callbacks);
    if (resource->is_sparse) {
        forget_sparse_resource(sim, handle);
    }
    auto memory = sim.memories.find(id(resource->binding.memory));
    if (memory != sim.memories.end()) {
        memory->second.residents.erase(resource->binding.offset);
    }
    (resource->is_image ? sim.usage.images : sim.usage.buffers) -= 1;
    sim.resources.erase(handle);
}

VKAPI_ATTR void VKAPI_CALL destroy_buffer(VkDevice device, VkBuffer buffer,
                                          const VkAllocationCallbacks* callbacks) {
    if (buffer) {
        Sim& sim = Sim::of(device);
        Lock lock(sim.mutex);
        sim.enter(lock, SIM_DESTROY_BUFFER);
        destroy(sim, "vkDestroyBuffer", id(buffer), sim.buffer("vkDestroyBuffer", buffer),
                callbacks);
    }
}

VKAPI_ATTR void VKAPI_CALL destroy_image(VkDevice device, VkImage image,
                                         const VkAllocationCallbacks* callbacks) {
    if (image) {
        Sim& sim = Sim::of(device);
        Lock lock(sim.mutex);
        sim.enter(lock, SIM_DESTROY_IMAGE);
        destroy(sim, "vkDestroyImage", id(image), sim.image("vkDestroyImage", image), callbacks);
    }
}

void report(Sim& sim, const Resource* resource, VkMemoryRequirements2* out) {
    if (!resource) {
        return;
    }
    sim.require(out->sType == VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2, "requirements: wrong sType");
    sim.require(!(resource->image.flags & VK_IMAGE_CREATE_DISJOINT_BIT),
                "requirements: a disjoint image has them only for each plane");
    out->memoryRequirements = resource->binding.requirements;
    if (auto* dedicated = find_in_chain<VkMemoryDedicatedRequirements>(
            out->pNext, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_REQUIREMENTS)) {
        dedicated->requiresDedicatedAllocation = resource->requires_dedicated;
        dedicated->prefersDedicatedAllocation =
            resource->prefers_dedicated || resource->requires_dedicated;
    }
}

VKAPI_ATTR void VKAPI_CALL buffer_requirements2(VkDevice device,
                                                const VkBufferMemoryRequirementsInfo2* info,
                                                VkMemoryRequirements2* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.enter(lock, SIM_REQUIREMENTS);
    sim.require(info->sType == VK_STRUCTURE_TYPE_BUFFER_MEMORY_REQUIREMENTS_INFO_2,
                "vkGetBufferMemoryRequirements2: wrong sType");
    report(sim, sim.buffer("vkGetBufferMemoryRequirements", info->buffer), out);
}

VKAPI_ATTR void VKAPI_CALL image_requirements2(VkDevice device,
                                               const VkImageMemoryRequirementsInfo2* info,
                                               VkMemoryRequirements2* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.enter(lock, SIM_REQUIREMENTS);
    sim.require(info->sType == VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2,
                "vkGetImageMemoryRequirements2: wrong sType");
    report(sim, sim.image("vkGetImageMemoryRequirements", info->image), out);
}

VKAPI_ATTR void VKAPI_CALL buffer_requirements(VkDevice device, VkBuffer buffer,
                                               VkMemoryRequirements* out) {
    VkBufferMemoryRequirementsInfo2 info{VK_STRUCTURE_TYPE_BUFFER_MEMORY_REQUIREMENTS_INFO_2,
                                         nullptr, buffer};
    VkMemoryRequirements2 answer{VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    buffer_requirements2(device, &info, &answer);
    *out = answer.memoryRequirements;
}

VKAPI_ATTR void VKAPI_CALL image_requirements(VkDevice device, VkImage image,
                                              VkMemoryRequirements* out) {
    VkImageMemoryRequirementsInfo2 info{VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, nullptr,
                                        image};
    VkMemoryRequirements2 answer{VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    image_requirements2(device, &info, &answer);
    *out = answer.memoryRequirements;
}

template <VkStructureType TYPE, typename Query>
VKAPI_ATTR void VKAPI_CALL device_requirements(VkDevice device, const Query* query,
                                               VkMemoryRequirements2* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.enter(lock, SIM_DEVICE_REQUIREMENTS);
    sim.require(query->sType == TYPE, "vkGetDevice*MemoryRequirements: wrong sType");
    Resource resource = describe(sim, *query->pCreateInfo);
    report(sim, &resource, out);
}

VKAPI_ATTR VkDeviceAddress VKAPI_CALL get_address(VkDevice device,
                                                  const VkBufferDeviceAddressInfo* info) {
    return sim_buffer_address(&Sim::of(device), info->buffer);
}

constexpr VkStructureType BUFFER_QUERY = VK_STRUCTURE_TYPE_DEVICE_BUFFER_MEMORY_REQUIREMENTS;
constexpr VkStructureType IMAGE_QUERY = VK_STRUCTURE_TYPE_DEVICE_IMAGE_MEMORY_REQUIREMENTS;

} // namespace

extern const EntryPoint RESOURCE_ENTRY_POINTS[] = {
    SIM_ENTRY(vkCreateBuffer, create, 0),
    SIM_ENTRY(vkCreateImage, create, 0),
    SIM_ENTRY(vkDestroyBuffer, destroy_buffer, 0),
    SIM_ENTRY(vkDestroyImage, destroy_image, 0),
    SIM_ENTRY(vkGetBufferMemoryRequirements, buffer_requirements, 0),
    SIM_ENTRY(vkGetImageMemoryRequirements, image_requirements, 0),
    SIM_ENTRY(vkGetBufferMemoryRequirements2, buffer_requirements2, VK_API_VERSION_1_1),
    SIM_ENTRY(vkGetBufferMemoryRequirements2KHR, buffer_requirements2, 0),
    SIM_ENTRY(vkGetImageMemoryRequirements2, image_requirements2, VK_API_VERSION_1_1),
    SIM_ENTRY(vkGetImageMemoryRequirements2KHR, image_requirements2, 0),
    SIM_ENTRY(vkGetDeviceBufferMemoryRequirements, device_requirements<BUFFER_QUERY>,
              VK_API_VERSION_1_3),
    SIM_ENTRY(vkGetDeviceBufferMemoryRequirementsKHR, device_requirements<BUFFER_QUERY>, 0),
    SIM_ENTRY(vkGetDeviceImageMemoryRequirements, device_requirements<IMAGE_QUERY>,
              VK_API_VERSION_1_3),
    SIM_ENTRY(vkGetDeviceImageMemoryRequirementsKHR, device_requirements<IMAGE_QUERY>, 0),
    SIM_ENTRY(vkGetBufferDeviceAddress, get_address, VK_API_VERSION_1_2),
    SIM_ENTRY(vkGetBufferDeviceAddressKHR, get_address, 0),
    {},
};

} // namespace sim
