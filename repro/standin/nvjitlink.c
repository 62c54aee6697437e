/* libnvJitLink. XLA shuns versions before 12.5, which leak, and compiles with the real ptxas. */
#include "standin.h"

API int nvJitLinkVersion(unsigned *major, unsigned *minor) { return *major = 12, *minor = 0, 0; }
