"""The SDKs are imported on first use, and threads that import one together can deadlock in its cycles."""

import threading

IMPORTING = threading.RLock()
