"""The public interface. Each method sees one state of the store, and imports only what it needs."""

from profdb.database.base import PathLike as PathLike
from profdb.database.comparing import Comparing
from profdb.database.experimenting import Experimenting
from profdb.database.reading import Reading
from profdb.database.sharing import Sharing


class Database(Experimenting, Reading, Comparing, Sharing):
    """A store of runs. `runs` arguments take a name, a glob or several; `tags` narrows them."""
