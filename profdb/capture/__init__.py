"""What runs inside the user's training process.

`profdb record` loads this package alone, under another name, into a Python that may lack profdb. So its
imports are relative or of the standard library, and it runs on Python 3.9.
"""

from .interface import Capture, capture

__all__ = ["Capture", "capture"]
