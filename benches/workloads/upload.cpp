// A whole upload as programs write it by hand, where the driver and the GPU are the bound.
#include "harness/churn.hpp"
#include "harness/commands.hpp"

namespace bench {
namespace {

void uploadAndWait(Run& run) {
    const std::vector<char> data(256 * KiB, 'v');
    const auto size = uint32_t(data.size());
    Allocator allocator(run.gpu);
    Buffers staging(allocator, {}, automatic(kStaging), VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    Buffers meshes(allocator, {});
    Commands commands(run.gpu, run.gpu.transferQueue);
    const auto copyBuffer = BENCH_VK(run.gpu, vkCmdCopyBuffer);
    run.timeCall("Create, stage, copy and await a buffer of " + bytesText(size), kLevel, 200, [&] {
        const Buffer source = staging.make(size);
        const Buffer mesh = meshes.make(size);
        check(vmaCopyMemoryToAllocation(allocator, data.data(), source.allocation, 0, size));
        const VkBufferCopy region{0, 0, size};
        copyBuffer(commands.begin(), source.handle, mesh.handle, 1, &region);
        commands.submitAndWait();
        staging.release(source);
        meshes.release(mesh);
    });
}

const Registration registration([] { add("upload", "variants", Drivers::Real, uploadAndWait); });

} // namespace
} // namespace bench
