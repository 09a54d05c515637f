// Collects an allocator's messages, from any thread, and checks that each is one line.
//
//     vmaxSetMessageCallback(allocator, messages_receive, messages);
#pragma once

#include <stddef.h>
#include <vk_mem_alloc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Messages Messages;

Messages* messages_create(void);
void messages_destroy(Messages* messages);
void VKAPI_PTR messages_receive(VmaxMessageKind kind, const char* line, void* messages);

size_t messages_count(Messages* messages);
size_t messages_count_of(Messages* messages, VmaxMessageKind kind);
// Every line, each ended by a newline. Valid until the next message or clear.
const char* messages_text(Messages* messages);
void messages_clear(Messages* messages);

#ifdef __cplusplus
}
#endif
