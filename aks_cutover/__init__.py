"""The aks-cutover command. Every Python module of this project is private."""

import sys
from pathlib import Path

_PACKAGED_APP = Path(__file__).parent / "_app"

# The Functions host imports the app's folders by their bare names, so the command has to as well.
APP_ROOT = _PACKAGED_APP if (_PACKAGED_APP / "shared").is_dir() else Path(__file__).parent.parent
if str(APP_ROOT) not in sys.path:
    sys.path.insert(0, str(APP_ROOT))
