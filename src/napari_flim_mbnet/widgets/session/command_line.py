"""A command as text that can be pasted into a terminal."""

import re
import shlex
import sys
from collections.abc import Sequence

_PLAIN_ON_WINDOWS = re.compile(r"[\w\-:\\/]+")


def command_line(arguments: Sequence[str], platform: str = sys.platform) -> str:
    """The `flim-mbnet` command with these arguments."""
    words = ["flim-mbnet", *arguments]
    return " ".join(map(_quoted_for_windows, words)) if platform == "win32" else shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    """Double quotes hide & ( ) { } , ; and spaces from both cmd and PowerShell.

    No quoting serves both for a variable: cmd still expands %NAME%, and PowerShell $NAME.
    """
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # Backslashes before a quote would escape it, unless they are doubled.
    escaped = re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + 2 * found[2], word)
    return f'"{escaped}"'
