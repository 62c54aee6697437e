"""`restricted.py SYSTEM ARGS` runs `repro ARGS` with system calls denied, as some systems do."""

import errno
import sys

from repro.child.confine import seccomp
from repro.child.confine.seccomp import Rule
from repro.cli import main

MOUNT, UNSHARE, LANDLOCK, UNUSED = 165, 272, 444, 184
DENY = seccomp.return_errno(errno.EPERM)
RULES = {
    "open": [],
    "container": [Rule(UNSHARE, DENY)],
    "ubuntu": [Rule(MOUNT, DENY)],  # AppArmor grants the namespace, and no rights in it.
    "old container": [Rule(UNSHARE, DENY), Rule(LANDLOCK, DENY)],
    "listening container": [Rule(UNSHARE, DENY), Rule(UNUSED, seccomp.ASK_LISTENER)],
}

if __name__ == "__main__":
    seccomp.install_filter(RULES[sys.argv[1]])
    sys.exit(main(sys.argv[2:]))
