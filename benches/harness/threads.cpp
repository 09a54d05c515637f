// Starts a team's threads together and times them.
#include "harness/threads.hpp"

#include <condition_variable>
#include <mutex>

#include "harness/affinity.hpp"

namespace bench {

struct Team::Shared {
    std::mutex mutex;
    std::condition_variable changed;
    /// Null tells the threads to end.
    const std::function<void(size_t)>* work = nullptr;
    uint64_t phase = 0;
    size_t finished = 0;
    Clock::time_point firstStart;
    Clock::time_point lastEnd;
    /// Threads wake from the condition variable one by one, so they line up again at this.
    std::atomic<size_t> asleep{0};

    void awaitEveryone() const {
        while (asleep > 0) {
            std::this_thread::yield();
        }
    }

    void serve(size_t member) {
        std::unique_lock lock(mutex);
        for (uint64_t done = 0;; ++done) {
            changed.wait(lock, [&] { return phase > done; });
            if (work == nullptr) {
                return;
            }
            lock.unlock();
            --asleep;
            awaitEveryone();
            const Clock::time_point start = Clock::now();
            (*work)(member);
            const Clock::time_point end = Clock::now();
            lock.lock();
            firstStart = std::min(firstStart, start);
            lastEnd = std::max(lastEnd, end);
            ++finished;
            changed.notify_all();
        }
    }

    void announce(const std::function<void(size_t)>* next, size_t threads) {
        const std::lock_guard lock(mutex);
        work = next;
        finished = 0;
        asleep = threads;
        firstStart = Clock::time_point::max();
        lastEnd = Clock::time_point::min();
        ++phase;
        changed.notify_all();
    }
};

Team::Team(size_t size) : shared_(std::make_unique<Shared>()) {
    useCores(allowedCores());
    for (size_t member = 0; member < size; ++member) {
        threads_.emplace_back(&Shared::serve, shared_.get(), member);
    }
}

Team::~Team() {
    shared_->announce(nullptr, size());
    for (std::thread& thread : threads_) {
        thread.join();
    }
}

double Team::run(const std::function<void(size_t)>& work) {
    return run(work, [] {});
}

double Team::run(const std::function<void(size_t)>& work, const std::function<void()>& meanwhile) {
    shared_->announce(&work, size());
    meanwhile();
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait(lock, [&] { return shared_->finished == size(); });
    return nanoseconds(shared_->lastEnd - shared_->firstStart);
}

double Team::repeatFor(Clock::duration period, const std::function<void(size_t)>& work) {
    std::atomic<bool> stop{false};
    std::atomic<size_t> calls{0};
    const double wall = run(
        [&](size_t member) {
            size_t own = 0;
            do {
                work(member);
                ++own;
            } while (!stop.load(std::memory_order_relaxed));
            calls += own;
        },
        [&] {
            shared_->awaitEveryone();
            std::this_thread::sleep_for(period);
            stop = true;
        });
    return wall / double(calls);
}

} // namespace bench
