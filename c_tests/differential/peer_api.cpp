// The peer with its functions private to this file, so that ours can have the same names.
#define VMA_CALL_PRE [[maybe_unused]] static
#include "peer.cpp"

#include "api.h"

const Api PEER_API = {API_FUNCTIONS(API_VALUE)};
