// The runfiles library, under the name that rules_cc gives it.
#ifndef RULES_CC_CC_RUNFILES_RUNFILES_H_
#define RULES_CC_CC_RUNFILES_RUNFILES_H_

#include "tools/cpp/runfiles/runfiles.h"

namespace rules_cc {
namespace cc {
namespace runfiles {
using ::bazel::tools::cpp::runfiles::Runfiles;
}
}
}

#endif
