#include "kernels/hex.h"

[[maybe_unused]] static const bool kRegistered = osv::RegisterKernel<osv::hex::Hex>("hex");
