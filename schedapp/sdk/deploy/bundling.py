"""Packs modules and other files into an archive that is the same, byte for byte, until one of them changes."""

import ast
import hashlib
import io
import os
import stat
import zipfile
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from schedapp.sdk.deploy.syntax import statements
from schedapp.spec.files.limits import MAX_FILE_BYTES
from schedapp.spec.problems import InvalidInput, Problem, unreadable

Bundles = dict[str, bytes]  # Archives by their digests.

# A package is stored whole, since it may import its parts by computed names. Other data may be secret, or output.
_PACKAGE_SUFFIXES = (".py", ".so", ".sql", ".html", ".j2", ".jinja", ".jinja2")


class LocalCode:
    """The modules under some folders. Their imports are read from the source, so none of them is run."""

    def __init__(self, roots: list[Path]) -> None:
        self._roots = roots
        self._imports: dict[Path, set[str]] = {}
        self.imports_schedapp = False

    def files_for(self, modules: Iterable[str]) -> dict[str, Path]:
        """Return the files of these modules and of the local ones that they import, by their names in an archive."""
        files: dict[str, Path] = {}
        waiting, seen = list(modules), set[str]()
        while waiting:
            for name, path in self._find(waiting.pop(), seen):
                if name.endswith(".py") and path not in self._imports:
                    self._imports[path] = set(_imported(syntax_of(path), name.split("/")[:-1]))
                if name not in files:
                    files[name] = path
                    waiting += self._imports.get(path, ())
        return files

    def _find(self, module: str, seen: set[str]) -> Iterator[tuple[str, Path]]:
        parts = module.split(".")
        if parts[0] == "schedapp":  # The worker brings its own.
            self.imports_schedapp = True
            return
        for depth in range(1, len(parts) + 1):
            name = "/".join(parts[:depth])
            if name in seen:
                continue
            seen.add(name)
            for root in self._roots:
                if os.path.isfile(root / name / "__init__.py"):  # noqa: PTH113 (it does not raise on a long name)
                    yield from ((path.relative_to(root).as_posix(), path) for path in _package_files(root / name))
                    break
                if os.path.isfile(root / f"{name}.py"):  # noqa: PTH113
                    yield f"{name}.py", root / f"{name}.py"
                    break


def syntax_of(path: Path) -> ast.Module:
    """Parse a file. The tree is empty if this Python cannot read it, as the step's own interpreter still may."""
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError, OSError):
        return ast.Module([], [])


def _imported(tree: ast.Module, package: list[str]) -> Iterator[str]:
    for node in statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


def _package_files(package: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(package):
        inner[:] = [name for name in inner if name.isidentifier() and not Path(folder, name, "pyvenv.cfg").exists()]
        yield from (Path(folder, name) for name in names if name.endswith(_PACKAGE_SUFFIXES) and name[0] != ".")


def pack(files: dict[str, Path], with_run_bits: Container[str] = ()) -> tuple[str, bytes]:
    """Return the digest and the archive. It is not compressed, as compressors differ between machines."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in sorted(files.items()):
            try:
                with path.open("rb") as file:
                    entry = zipfile.ZipInfo(name)
                    if name in with_run_bits and os.fstat(file.fileno()).st_mode & stat.S_IXUSR:
                        entry.external_attr = (stat.S_IFREG | 0o755) << 16
                    archive.writestr(entry, file.read(MAX_FILE_BYTES + 1))
            except UnicodeError:
                raise InvalidInput([Problem("its name is not UTF-8; rename it", file=ascii(str(path)))]) from None
            except OSError as error:
                raise unreadable(path, error) from None
            if buffer.tell() > MAX_FILE_BYTES:
                message = "with this file the stored code is over the limit of 20 MB; install it on the workers instead"
                raise InvalidInput([Problem(message, file=str(path))])
    return hashlib.sha256(buffer.getvalue()).hexdigest(), buffer.getvalue()
