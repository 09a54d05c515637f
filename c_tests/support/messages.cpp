// The message collector.
#include "messages.h"

#include "check.h"

#include <cstring>
#include <mutex>
#include <string>

struct Messages {
    std::mutex mutex;
    std::string text;
    size_t count = 0;
    size_t count_of[VMAX_MESSAGE_KIND_CORRUPTION + 1]{};
};

using Lock = std::lock_guard<std::mutex>;

Messages* messages_create(void) {
    return new Messages;
}

void messages_destroy(Messages* messages) {
    delete messages;
}

void VKAPI_PTR messages_receive(VmaxMessageKind kind, const char* line, void* user_data) {
    auto& messages = *static_cast<Messages*>(user_data);
    CHECK_LT(kind, COUNT_OF(messages.count_of));
    if (strncmp(line, "vma", 3) != 0 || !strstr(line, ": ") || strpbrk(line, "\r\n")) {
        FAIL("not one line of the form \"vmaFunction: cause\": %s", line);
    }
    Lock lock(messages.mutex);
    messages.text.append(line).push_back('\n');
    messages.count += 1;
    messages.count_of[kind] += 1;
}

size_t messages_count(Messages* messages) {
    Lock lock(messages->mutex);
    return messages->count;
}

size_t messages_count_of(Messages* messages, VmaxMessageKind kind) {
    Lock lock(messages->mutex);
    return messages->count_of[kind];
}

const char* messages_text(Messages* messages) {
    Lock lock(messages->mutex);
    return messages->text.c_str();
}

void messages_clear(Messages* messages) {
    Lock lock(messages->mutex);
    messages->text.clear();
    messages->count = 0;
    memset(messages->count_of, 0, sizeof messages->count_of);
}
