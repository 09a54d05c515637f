// Churn: fill a set, then release one member and make a new one, over and over.
#pragma once

#include <utility>
#include <vector>

#include "harness/subjects.hpp"
#include "harness/workload.hpp"

namespace bench {

enum class Victim { Random, Oldest };

/// A set of live items and a script of replacements, which starts over when it runs out.
template <class Subject>
class Churn {
public:
    Churn(const Subject& subject, Random& random, size_t live, size_t steps,
          Victim victim = Victim::Random)
        : subject_(subject), first_(live), items_(live) {
        for (Request& request : first_) {
            request = subject_.draw(random);
        }
        // Whole turns keep a ring in order when the script starts over.
        length_ = victim == Victim::Oldest ? (steps / live + 1) * live : steps;
        script_.resize(length_ + kLookAhead);
        for (size_t i = 0; i < length_; ++i) {
            script_[i] = {victim == Victim::Oldest ? uint32_t(i % live) : random.below(live),
                          subject_.draw(random)};
        }
        for (size_t i = 0; i < live; ++i) {
            items_[i] = subject_.make(first_[i]);
        }
    }
    Churn(const Churn&) = delete;
    ~Churn() {
        for (const Item& item : items_) {
            subject_.release(item);
        }
    }

    void advance(size_t steps) {
        play(steps, [](auto&& call) { call(); });
    }

    /// Times each release and each make alone.
    void sample(size_t steps, Samples& samples) {
        play(steps, [&](auto&& call) { samples.time(call); });
    }

    /// Worked out from the script, so that timed code keeps no accounts.
    double liveBytes() const {
        std::vector<Request> live = first_;
        for (size_t i = played_ - std::min(played_, length_); i < played_; ++i) {
            const Step& step = script_[i % length_];
            live[step.victim] = step.request;
        }
        double bytes = 0;
        for (const Request& request : live) {
            bytes += subject_.bytes(request);
        }
        return bytes;
    }

private:
    using Request = typename Subject::Request;
    using Item = typename Subject::Item;
    struct Step {
        uint32_t victim;
        Request request;
    };

    /// Steps by which a victim's slot is prefetched: a miss in our own array is no library's cost.
    static constexpr size_t kLookAhead = 8;

    template <class Wrap>
    void play(size_t steps, Wrap wrap) {
        Item* const items = items_.data();
        while (steps > 0) {
            const size_t start = played_ % length_;
            const size_t stretch = std::min(steps, length_ - start);
            for (const Step *step = &script_[start], *end = step + stretch; step != end; ++step) {
                __builtin_prefetch(&items[step[kLookAhead].victim]);
                Item& item = items[step->victim];
                wrap([&] { subject_.release(item); });
                wrap([&] { item = subject_.make(step->request); });
            }
            played_ += stretch;
            steps -= stretch;
        }
    }

    Subject subject_;
    std::vector<Request> first_;
    std::vector<Item> items_;
    std::vector<Step> script_;
    size_t length_;
    size_t played_ = 0;
};

/// Bytes in which such a set churns without running out: twice its mean, and more for small sets.
inline VkDeviceSize ampleRoom(size_t live, Range sizes) {
    return VkDeviceSize(2 * double(live) * sizes.mean()) + VkDeviceSize(16) * sizes.most;
}

/// One row of churn on one thread.
struct ChurnRow {
    std::string what;
    Target target;
    size_t live;
    /// Timed, after a warm-up of as many.
    size_t steps = 200'000;
    Victim victim = Victim::Random;
};

/// Reports the time of a step. Given the allocator, also checks its count of allocations and
/// reports the memory that it holds.
template <class Subject>
void measureChurn(Run& run, const ChurnRow& row, const Subject& subject,
                  const Allocator* metered = nullptr) {
    const size_t live = row.live == 1 ? 1 : run.count(row.live);
    const size_t steps = run.repeats(row.steps);
    const std::string label = row.what + ", " + countText(live) + " of " + subject.text();
    Churn<Subject> churn(subject, run.random, live, 2 * steps, row.victim);
    churn.advance(steps);
    run.reportTime(label, row.target, run.time(steps, [&] { churn.advance(steps); }));
    if (metered != nullptr) {
        metered->expectLive(live);
        run.report(label + ": held ÷ live", Unit::Quotient, kLevel,
                   metered->held() / churn.liveBytes());
    }
}

/// Reports one point of a curve: the mean of a step, and the tail of its two calls.
inline void reportPoint(Run& run, const std::string& label, Target target, double mean,
                        Samples& calls) {
    run.reportTime(label, target, mean);
    run.reportTime(label + ": 99.9th percentile of a call", kNoTarget, calls.percentile(99.9));
}

} // namespace bench
