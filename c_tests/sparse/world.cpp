// Sets up and tears down what world.hpp describes.
#include "world.hpp"

VmaxSparseBatch Batch::info() const {
    return {VMAX_STRUCTURE_TYPE_SPARSE_BATCH, nullptr,
            uint32_t(releases.size()),        releases.data(),
            uint32_t(commits.size()),         commits.data(),
            uint32_t(shares.size()),          shares.data()};
}

VkImageCreateInfo image_info(VkExtent3D extent, uint32_t levels, uint32_t layers, VkFlags flags) {
    VkImageCreateInfo info{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, flags};
    info.imageType = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
    info.format = VK_FORMAT_R8G8B8A8_UNORM;
    info.extent = extent;
    info.mipLevels = levels;
    info.arrayLayers = layers;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.usage = VK_IMAGE_USAGE_SAMPLED_BIT;
    return info;
}

VkBufferCreateInfo buffer_info(VkDeviceSize size, VkFlags flags) {
    return {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, flags, size,
            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
}

World::World(VkDeviceSize limit, VkDeviceSize heap_size) {
    Setup setup{nullptr, one_type(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), heap_size};
    setup.strict = setup.timeline = true;
    setup.driver.api_version = VK_API_VERSION_1_0;
    start(setup);
    VmaxPagerCreateInfo wanted = pager_info();
    wanted.residentLimit = limit;
    CHECK_VK(vmaxCreatePager(allocator, &wanted, &pager));
}

World::~World() {
    sim_complete(sim, SIZE_MAX);
    driver().done_step = UINT64_MAX; // Including the binds of the open step.
    for (VmaxSparseResource resource : live) {
        vmaxDestroySparseResourceLater(resource);
    }
    vmaxDestroyPager(pager);
    vmaxDestroyTimeline(timeline);
    timeline = nullptr;
    CHECK_SILENT();
    finish();
}

VmaxPagerCreateInfo World::pager_info() const {
    return {VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, nullptr, timeline, sim_queue(sim)};
}

Resource World::create(const VkImageCreateInfo& info) {
    VkImage image;
    VmaxSparseResource resource;
    CHECK_VK(vmaxCreateSparseImage(pager, &info, &image, &resource));
    live.insert(resource);
    return {resource, uint64_t(image)};
}

Resource World::create(const VkBufferCreateInfo& info) {
    VkBuffer buffer;
    VmaxSparseResource resource;
    CHECK_VK(vmaxCreateSparseBuffer(pager, &info, &buffer, &resource));
    live.insert(resource);
    return {resource, uint64_t(buffer)};
}

void World::destroy(Resource resource) {
    vmaxDestroySparseResourceLater(resource.handle);
    live.erase(resource.handle);
}

VkResult World::bind(const Batch& batch) {
    const VmaxSparseBatch info = batch.info();
    const uint64_t earlier = driver().submissions;
    const VkResult code = vmaxBindSparse(pager, &info, &result);
    CHECK_EQ(driver().submissions - earlier, result.bindCount != 0);
    CHECK(result.bindCount == 0 || result.bindCount == driver().latest.binds);
    return code;
}

void World::end_step(uint64_t behind) {
    // A step's fence is its number.
    const uint64_t step = driver().open_step;
    const VmaxSignal signal{VK_NULL_HANDLE, 0, VkFence(step)};
    sim_submit(sim, nullptr, {step, 1});
    if (step > driver().done_step + behind) {
        sim_complete(sim, size_t(step - behind - driver().done_step));
    }
    CHECK_VK(vmaxEndStep(timeline, &signal, nullptr));
}

uint32_t World::resident(Region region) {
    VmaxResidency residency;
    CHECK_VK(vmaxGetResidency(pager, &region, &residency, 0, nullptr));
    return residency.residentCount;
}

VmaxPagerStatistics World::statistics() {
    VmaxPagerStatistics statistics;
    vmaxGetPagerStatistics(pager, &statistics);
    return statistics;
}
