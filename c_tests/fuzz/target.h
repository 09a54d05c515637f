// The fuzz target.
#pragma once

#include "model.h"

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count);

// Calls with any values, valid or not, while the driver and the host fail at any time.
typedef struct Wild Wild;
Wild* wild_create(SimGpu gpu, Choices choices);
void wild_step(Wild* wild);
void wild_destroy(Wild* wild);
