// Several threads share a context, a ring that is too small for them, and a queue.
#include <pthread.h>
#include <stdatomic.h>

#include "rig.h"

enum { THREADS = 4, ROUNDS = 25, SIZE = 20 * KIB };

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int running;

static VkResult VKAPI_PTR submit_under_lock(void* lock, VkQueue queue, const VkSubmitInfo* submit,
                                            VkFence fence) {
    pthread_mutex_lock(lock);
    const VkResult result = vkQueueSubmit(queue, 1, submit, fence);
    pthread_mutex_unlock(lock);
    return result;
}

typedef struct Loader {
    pthread_t thread;
    Buffer buffer;
    uint8_t* model;
    Random random;
} Loader;

static void* load(void* argument) {
    Loader* loader = argument;
    for (int round = 0; round < ROUNDS; ++round) {
        const size_t offset = random_below(&loader->random, SIZE);
        const size_t size = 1 + random_below(&loader->random, SIZE - offset);
        uint8_t* data = pattern(size, random_next(&loader->random));
        VmaxBufferRegion region = region_of(loader->buffer, offset, size);
        CHECK_VK(vmaxUploadBuffer(context, &region, data));
        // Another thread may be dispatching this one as it goes.
        VmaxReadback unwanted;
        CHECK_VK(vmaxReadBuffer(context, &region, &unwanted));
        vmaxDestroyReadback(unwanted);
        memcpy(loader->model + offset, data, size);
        free(data);
        if (!timeline) {
            CHECK_LE(statistics().stagingMemorySize, 16 * KIB);
        }
        if (!timeline && round % 5 == 0) {
            region = region_of(loader->buffer, 0, SIZE);
            VmaxReadback readback;
            CHECK_VK(vmaxReadBuffer(context, &region, &readback));
            check_readback(readback, loader->model, SIZE);
        }
    }
    atomic_fetch_sub(&running, 1);
    return NULL;
}

TEST(threads_upload_at_once_while_the_queue_is_in_use) {
    open_device(0);
    for (Route route = QUEUED; route <= RECORDED; ++route) {
        start_on(REAL);
        VmaxTransferContextCreateInfo info = context_info(route, ALWAYS_STAGE, 16 * KIB);
        info.pfnSubmit = submit_under_lock;
        info.pUserData = &queue_lock;
        CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));

        Loader loaders[THREADS];
        running = THREADS;
        for (unsigned i = 0; i < THREADS; ++i) {
            uint8_t* model = pattern(SIZE, i);
            loaders[i] = (Loader){.buffer = create_buffer(SIZE, model), model, {i}};
            CHECK_EQ(pthread_create(&loaders[i].thread, NULL, load, &loaders[i]), 0);
        }
        for (int frame = 0; running != 0 && frame < 200; ++frame) {
            pthread_mutex_lock(&queue_lock);
            if (timeline) {
                run_transfers();
            } else {
                device_submit_and_wait(&device, &device.general,
                                       device_begin(&device, &device.general));
            }
            pthread_mutex_unlock(&queue_lock);
        }
        for (unsigned i = 0; i < THREADS; ++i) {
            CHECK_EQ(pthread_join(loaders[i].thread, NULL), 0);
        }
        run_transfers();
        for (unsigned i = 0; i < THREADS; ++i) {
            check_buffer(loaders[i].buffer, loaders[i].model);
            destroy_buffer(loaders[i].buffer);
            free(loaders[i].model);
        }
        tear_down();
    }
}
