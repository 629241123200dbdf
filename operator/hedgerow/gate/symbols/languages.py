"""Which language a file is in."""

from hedgerow.gate.symbols.go import Go
from hedgerow.gate.symbols.python import Python
from hedgerow.gate.symbols.script import JAVASCRIPT, TSX, TYPESCRIPT
from hedgerow.gate.symbols.syntax import Language

PYTHON, GO = Python(), Go()

_BY_SUFFIX: dict[str, Language] = {
    **dict.fromkeys(("py", "pyi"), PYTHON),
    **dict.fromkeys(("ts", "mts", "cts"), TYPESCRIPT),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), JAVASCRIPT),
    "tsx": TSX,
    "go": GO,
}
SUFFIXES = tuple(f".{suffix}" for suffix in _BY_SUFFIX)


def language_of(path: str) -> Language:
    """For a path that ends in one of SUFFIXES."""
    return _BY_SUFFIX[path.rpartition(".")[2]]


def is_source(path: str) -> bool:
    """Installed packages are somebody else's code, even when they are committed."""
    return path.endswith(SUFFIXES) and "node_modules/" not in path
