// The host's time for every call of a transfer context, in short and in long batches.
#include "extensions/courier.hpp"

namespace bench {
namespace {

constexpr uint32_t kAtlasSide = 2048;
constexpr size_t kFew = 10;
constexpr size_t kMany = 20'000;

/// The null driver takes any handle, and never touches a resource.
template <class Handle>
Handle anyHandle(size_t number = 0) {
    return reinterpret_cast<Handle>(number + 1);
}

Gpu withBackedMemory(const Run& run) {
    nullDriver.backedMemory = true;
    return run.gpu;
}

struct Rig {
    explicit Rig(Run& owner) : run(owner), allocator(withBackedMemory(owner)) {}

    /// The `index`th of the squares that cover the atlas.
    Square square(size_t index, uint32_t side) const {
        const uint32_t across = kAtlasSide / side;
        return {anyHandle<VkImage>(), &atlas, int32_t(index % across * side),
                int32_t(index / across % across * side), side};
    }

    /// Reports the time of one `call`, with its share of the `finish` that ends each batch.
    template <class Call, class Finish>
    void timeBatches(const std::string& what, Target target, size_t nominal, size_t bytes,
                     Call call, Finish finish) {
        const size_t count = run.count(nominal);
        const size_t total = std::min<size_t>(kMany, 32 * MiB / bytes);
        const size_t batches = run.quick() ? 1 : std::max<size_t>(total / count, 1);
        const double time = timeAgain(run, batches * count, [&] {
            for (size_t batch = 0; batch < batches; ++batch) {
                for (size_t i = 0; i < count; ++i) {
                    call(i);
                }
                finish();
            }
        });
        run.reportTime(what + ", " + countText(count) + " at a time", target, time);
    }

    Run& run;
    const Allocator allocator;
    const VkImageCreateInfo atlas = copyableTexture(kAtlasSide);
    const std::vector<char> bytes = std::vector<char>(4 * MiB, 'v');
    const char* const data = bytes.data();
};

std::string squareText(uint32_t side) {
    return countText(side) + "² texels";
}

void againstStagingBuffers(Run& run) {
    Rig rig(run);
    Courier courier(run.gpu, run.gpu.queue, rig.allocator);
    std::vector<Buffer> buffers;
    std::vector<Image> images;
    const auto time = [&](const std::string& what, size_t count, size_t bytes, auto call) {
        rig.timeBatches(what, kNoTarget, count, bytes, call, [&] {
            courier.finish();
            for (; !buffers.empty(); buffers.pop_back()) {
                vmaDestroyBuffer(rig.allocator, buffers.back().handle, buffers.back().allocation);
            }
            for (; !images.empty(); images.pop_back()) {
                vmaDestroyImage(rig.allocator, images.back().handle, images.back().allocation);
            }
        });
    };
    const VkBuffer buffer = anyHandle<VkBuffer>();
    const std::pair<uint32_t, size_t> cases[] = {{8, kFew}, {8, kMany}, {512, kFew}};
    for (const auto& sideAndCount : cases) {
        const uint32_t side = sideAndCount.first, size = uint32_t(textureBytes(side, side));
        const size_t count = sideAndCount.second;
        const std::string bytes = " of " + bytesText(size), texels = " of " + squareText(side);
        // A null resource's handle is its size, so these look like uploads to the same place.
        time("`vmaxCreateBufferWithData`" + bytes, count, size,
             [&](size_t) { buffers.push_back(courier.createBuffer(size, rig.data)); });
        time("`vmaxCreateImageWithData`" + texels, count, size,
             [&](size_t) { images.push_back(courier.createImage(side, rig.data)); });
        time("`vmaxUploadBuffer`" + bytes + " into one buffer", count, size, [&](size_t i) {
            courier.upload({buffer, i * 7919 % count * size, size}, rig.data);
        });
        time("`vmaxUploadImage`" + texels + " into one atlas", count, size,
             [&](size_t i) { courier.upload(rig.square(i, side), rig.data); });
        time("`vmaxReadBuffer`" + bytes + ", awaited", count, size, [&](size_t i) {
            courier.read({buffer, i * size, size});
        });
        time("`vmaxReadImage`" + texels + ", awaited", count, size,
             [&](size_t i) { courier.read(rig.square(i, side)); });
    }
}

#if BENCH_VMA_RS

constexpr uint32_t kSmall = 256;

Bytes bytesOfOwnBuffer(size_t index, uint32_t size = kSmall) {
    return {anyHandle<VkBuffer>(index), 0, size};
}

void upload(VmaxTransferContext context, Bytes bytes, const char* data) {
    const VmaxBufferRegion region = regionOf(bytes);
    check(vmaxUploadBuffer(context, &region, data));
}

void withAQueue(Rig& rig) {
    Run& run = rig.run;
    const VmaxTransferContextCreateInfo info = contextInfo(run.gpu.queue);
    const TransferContext context(rig.allocator, info);
    const auto finish = [&] { check(vmaxFinishTransfers(context)); };
    run.timeCall("`vmaxCreateTransferContext` and its destruction", kAlone, 1000,
                 [&] { TransferContext(rig.allocator, info); });
    VmaxTransferStatistics statistics;
    run.timeCall("`vmaxGetTransferStatistics`", kAlone, kMany,
                 [&] { vmaxGetTransferStatistics(context, &statistics); });
    run.timeCall("An upload, `vmaxSubmitTransfers` and `vmaxWaitTransfers`", kAlone, kMany, [&] {
        uint64_t step;
        upload(context, bytesOfOwnBuffer(0), rig.data);
        check(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, &step));
        check(vmaxWaitTransfers(context, step, UINT64_MAX));
    });
    for (const uint32_t side : {8, 1024}) {
        run.timeCall("`vmaxCreateTexture` of " + squareText(side), kAlone, 16'000 / side, [&] {
            VmaxTexture it;
            check(vmaxCreateTexture(context, rig.atlas.format, side, side, rig.data,
                                    rig.bytes.size(), &it));
            vmaDestroyImage(rig.allocator, it.image, it.allocation);
        });
    }

    VmaxUpload open;
    VmaxReadback readback;
    std::vector<VmaxReadback> reserved;
    void* staging;
    for (const size_t count : {kFew, kMany}) {
        const auto time = [&](const char* what, auto call) {
            rig.timeBatches(what, kAlone, count, kSmall, call, finish);
        };
        time("`vmaxUploadBuffer` to the same bytes",
             [&](size_t) { upload(context, bytesOfOwnBuffer(0), rig.data); });
        time("`vmaxBeginBufferUpload` and `vmaxEndUpload`", [&](size_t i) {
            const VmaxBufferRegion region = regionOf(bytesOfOwnBuffer(i));
            check(vmaxBeginBufferUpload(context, &region, &open, &staging));
            check(vmaxEndUpload(open));
        });
        time("`vmaxBeginImageUpload` and `vmaxCancelUpload`", [&](size_t i) {
            const VmaxImageRegion region = regionOf(rig.square(i, 8));
            check(vmaxBeginImageUpload(context, &region, &open, &staging));
            vmaxCancelUpload(open);
        });
        time("`vmaxDestroyReadback` of a pending `vmaxReadBuffer`", [&](size_t i) {
            const VmaxBufferRegion region = regionOf(bytesOfOwnBuffer(i));
            check(vmaxReadBuffer(context, &region, &readback));
            vmaxDestroyReadback(readback);
        });
        const auto reserve = [&](size_t) {
            VkBuffer buffer;
            VkDeviceSize offset;
            check(
                vmaxReserveReadback(context, 16 * KiB, &reserved.emplace_back(), &buffer, &offset));
            check(vmaxCommitReadback(reserved.back()));
        };
        rig.timeBatches(
            "`vmaxReserveReadback` of 16 KiB, `vmaxCommitReadback` and `vmaxPollReadback`", kAlone,
            count, kSmall, reserve, [&] {
                for (; !reserved.empty(); reserved.pop_back()) {
                    const void* data;
                    check(vmaxPollReadback(reserved.back(), &data, nullptr));
                    vmaxDestroyReadback(reserved.back());
                }
            });
    }
}

void inAnEngine(Rig& rig) {
    const VkCommandBuffer commands = anyHandle<VkCommandBuffer>();
    const Timeline timeline(rig.allocator);
    VmaxTransferContextCreateInfo recorded = contextInfo({}),
                                  handing = contextInfo(rig.run.gpu.queue);
    recorded.timeline = timeline;
    recorded.stagingSize = 16 * KiB;
    handing.flags = VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT;
    handing.receivingQueueFamilyIndex = 1;
    const TransferContext recorder(rig.allocator, recorded), loader(rig.allocator, handing);
    for (const size_t count : {kFew, kMany}) {
        rig.timeBatches(
            "An upload of 1 KiB through a ring of 16 KiB and `vmaxRecordTransfers`", kAlone, count,
            KiB, [&](size_t i) { upload(recorder, bytesOfOwnBuffer(i, KiB), rig.data); },
            [&] {
                check(vmaxRecordTransfers(recorder, commands));
                timeline.finishStep();
            });
        rig.timeBatches(
            "An upload, its own submission and `vmaxReceiveTransfers`", kAlone, count, kSmall,
            [&](size_t i) {
                upload(loader, bytesOfOwnBuffer(i), rig.data);
                check(vmaxSubmitTransfers(loader, VK_NULL_HANDLE, 0, nullptr));
            },
            [&] { check(vmaxReceiveTransfers(loader, commands, UINT64_MAX)); });
    }
}

const Registration ours([] {
    add("transfer-calls", "extensions", Drivers::Null, [](Run& run) {
        Rig rig(run);
        withAQueue(rig);
        inAnEngine(rig);
    }).atMostRounds(3);
});

#endif

const Registration registration([] {
    add("transfers", "extensions", Drivers::Null, againstStagingBuffers).atMostRounds(3);
});

} // namespace
} // namespace bench
