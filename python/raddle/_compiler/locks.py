"""The locks that serialize compilation."""

import os
import threading

# Only one thread compiles at a time.
COMPILING = threading.RLock()
# LLVM has a second lock, because it keeps running after Ctrl-C has released `COMPILING`.
IN_LLVM = threading.RLock()

# A fork waits for both locks. Otherwise the child could inherit LLVM's own locks, or the locks of
# the compiler's imports, with no thread to release them. Python runs the `before` hooks in reverse
# order, so a fork takes `COMPILING` first, as a compilation does.
for _lock in (IN_LLVM, COMPILING):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
