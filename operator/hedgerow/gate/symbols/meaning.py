"""Works out what a use refers to in one tree. Whatever is not certain is None."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hedgerow.gate.symbols.go import usual_name
from hedgerow.gate.symbols.languages import GO, PYTHON, is_source, language_of
from hedgerow.gate.symbols.links import stem_of
from hedgerow.gate.symbols.model import (
    CALLED,
    DEFAULT,
    EVERYTHING,
    Chain,
    Definition,
    Import,
    Outline,
    Signature,
    Use,
)
from hedgerow.gate.symbols.view import View

MAX_HOPS = 40
_PACKAGE = re.compile(rb"(?m)^package (\w+)")


class Module(NamedTuple):
    importer: str
    stem: str
    files: tuple[str, ...]


class Defined(NamedTuple):
    path: str
    name: str
    """`f`, or `Class.member`."""
    definitions: list[Definition]
    """More than one for overloads, and for branches that each define it."""
    instance: bool = False
    """For a class, that this is one of its instances. For a member, that it was reached through one."""


class Missing(NamedTuple):
    name: str


Meaning = Module | Defined | Missing | None


class Meanings:
    def __init__(self, view: View) -> None:
        self.view = view
        self._names: dict[tuple[str, str], Meaning] = {}
        self._exports: dict[tuple[tuple[str, ...], str], Meaning] = {}
        self._hops = 0

    def of(self, path: str, use: Use) -> list[Meaning]:
        """The meaning of each step of the use, up to the first that is missing or not certain."""
        if use.origin:
            return self._follow(self._imported(path, use.origin), use.chain)
        return self._follow(self._name(path, use.chain[0]), use.chain[1:])

    def callee(self, meaning: Meaning) -> tuple[Defined, list[Signature]] | None:
        """What runs when it is called, and the signatures of which a call must fit one."""
        if isinstance(meaning, Module) and not meaning.importer.endswith((".py", ".pyi", ".go")):
            meaning = self._step(meaning, DEFAULT)
        if isinstance(meaning, Defined) and meaning.definitions[0].members is not None:
            constructor = language_of(meaning.path).constructor
            if meaning.instance or not constructor:
                return None
            found = self._step(meaning._replace(instance=True), constructor)
            if isinstance(found, Missing):
                return meaning, [Signature((), 0, more_positional=not meaning.path.endswith(".py"))]
            meaning = found
        if not isinstance(meaning, Defined) or (
            meaning.path.endswith(".go") and "." in meaning.name and not meaning.instance
        ):
            return None
        signatures = []
        for item in meaning.definitions:
            if item.signature is None:
                return None
            signatures.append(
                item.signature.bound() if item.takes_instance and meaning.instance else item.signature
            )
        return meaning, signatures

    @contextmanager
    def _hop(self, cost: int = 1) -> Iterator[None]:
        self._hops += cost
        yield
        self._hops -= cost

    def _follow(self, meaning: Meaning, steps: Chain) -> list[Meaning]:
        trail = [meaning]
        for step in steps:
            if not isinstance(trail[-1], Module | Defined):
                break
            trail.append(self._step(trail[-1], step))
        return trail

    def _chain(self, path: str, chain: Chain | None) -> Meaning:
        if not chain or self._hops > MAX_HOPS:
            return None
        with self._hop():
            found = self._follow(self._name(path, chain[0]), chain[1:])[-1]
        return None if isinstance(found, Missing) else found

    def _outline(self, path: str) -> Outline:
        blob = self.view.blob(path) if is_source(path) else None
        return self.view.blobs.outline(path, blob) if blob else Outline(incomplete=True)

    def _name(self, path: str, name: str) -> Meaning:
        """A top-level name, as the file itself sees it."""
        if (path, name) not in self._names and self._hops <= MAX_HOPS:
            # A cycle of imports finds this.
            self._names[path, name] = Missing(name)
            with self._hop():
                self._names[path, name] = self._look_up(path, name)
        return self._names.get((path, name))

    def _look_up(self, path: str, name: str) -> Meaning:
        outline, language = self._outline(path), language_of(path)
        imports = list({item[:2]: item for item in outline.imports if item.local == name}.values())
        if imports:
            return (
                self._imported(path, imports[0])
                if len(imports) == 1 and name not in outline.definitions
                else None
            )
        found: Meaning = Missing(name)
        if language is GO:
            found = self._in_package(self._siblings(path), name)
            if isinstance(found, Missing):
                found = self._package_named(path, name)
        elif definitions := outline.definitions.get(name):
            found = self._defined(path, name.removeprefix("="), definitions)
        if isinstance(found, Missing) and language in (PYTHON, GO):
            found = self._through_stars(path, name)
        return None if isinstance(found, Missing) and outline.incomplete else found

    def _defined(
        self, path: str, name: str, definitions: list[Definition], instance: bool = False
    ) -> Meaning:
        own = Defined(path, name, definitions, instance)
        value = definitions[0].value if len(definitions) == 1 else None
        return self._chain(path, value) or own

    def _package_named(self, path: str, name: str) -> Meaning:
        """An imported Go package may have another name than its folder."""
        for item in self._outline(path).imports:
            module = self._module(path, item.module)
            if module.files and item.local == usual_name(item.module):
                declared = _PACKAGE.search(self.view.blobs.source(self.view.blob(module.files[0]) or ""))
                if declared and declared[1].decode() == name:
                    return module
        return Missing(name)

    def _siblings(self, path: str) -> tuple[str, ...]:
        files = self.view.go_files(posixpath.dirname(path))
        return tuple(file for file in files if path.endswith("_test.go") or not file.endswith("_test.go"))

    def _in_package(self, files: tuple[str, ...], name: str, instance: bool = False) -> Meaning:
        word = name.rpartition(".")[2].encode(errors="surrogateescape")
        blobs = self.view.blobs
        outlines = {
            file: self._outline(file) for file in files if word in blobs.source(self.view.blob(file) or "")
        }
        holders = [file for file, outline in outlines.items() if name in outline.definitions]
        if holders:
            definitions = [item for file in holders for item in outlines[file].definitions[name]]
            return self._defined(holders[0], name, definitions, instance)
        return None if any(outline.incomplete for outline in outlines.values()) else Missing(name)

    def _through_stars(self, path: str, name: str) -> Meaning:
        result: Meaning = Missing(name)
        for item in reversed(self._outline(path).imports):
            if item.name != EVERYTHING:
                continue
            module = self._module(path, item.module)
            if not module.files:
                result = None if not module.stem.startswith("/") else result
                continue
            if path.endswith((".py", ".pyi")):
                outline = self._outline(module.files[0])
                hidden = name.startswith("_") and "__all__" not in outline.definitions
                if hidden or (outline.starred is not None and name not in outline.starred):
                    continue
            found = self._export(module, name)
            if isinstance(found, Module | Defined):
                return found
            result = result and found
        return result

    def _module(self, importer: str, module: str) -> Module:
        stem = stem_of(importer, module)
        return Module(importer, stem, self.view.resolve(importer, stem))

    def _imported(self, path: str, item: Import) -> Meaning:
        module = self._module(path, item.module)
        if item.name:
            return self._step(module, item.name)
        return module if module.files or self._is_namespace(module) else Missing(item.module)

    def _is_namespace(self, module: Module) -> bool:
        """A Python folder without `__init__.py`, which has no file to find."""
        return not module.stem.endswith("//") and self.view.has_python_folder(module.stem)

    def _export(self, module: Module, name: str) -> Meaning:
        question = (module.files, name)
        if question not in self._exports and self._hops <= MAX_HOPS:
            self._exports[question] = Missing(name)
            with self._hop():
                if module.importer.endswith(".go"):
                    self._exports[question] = self._in_package(module.files, name)
                else:
                    answers = [self._exported(file, name) for file in module.files]
                    self._exports[question] = next(
                        (a for a in answers if not isinstance(a, Missing)), Missing(name)
                    )
        return self._exports.get(question)

    def _exported(self, path: str, name: str) -> Meaning:
        outline = self._outline(path)
        if not is_source(path):
            return None
        if outline.exports is None:
            return self._name(path, name)
        if name in outline.exports:
            return self._name(path, outline.exports[name])
        found = Missing(name) if name == DEFAULT else self._through_stars(path, name)
        return None if isinstance(found, Missing) and outline.incomplete else found

    def _step(self, owner: Module | Defined, step: str) -> Meaning:
        if isinstance(owner, Defined):
            return self._member(owner, step)
        python = not owner.stem.endswith("//")
        if step == CALLED:
            default = None if python else self._export(owner, DEFAULT)
            return self._member(default, step) if isinstance(default, Defined) else None
        found = self._export(owner, step)
        if python and not isinstance(found, Module | Defined):
            stem = f"{owner.stem}{step}/"
            inner = Module(owner.importer, stem, self.view.resolve(owner.importer, stem))
            if inner.files or self._is_namespace(inner):
                return inner
        if (
            step == DEFAULT
            and isinstance(found, Missing)
            and owner.files
            and self._is_common_js(owner.files[0])
        ):
            return owner
        return found

    def _is_common_js(self, path: str) -> bool:
        source = self.view.blobs.source(self.view.blob(path) or "")
        return b"exports" in source and not re.search(rb"(?m)^export\b", source)

    def _member(self, owner: Defined, step: str) -> Meaning:
        definition = owner.definitions[0]
        if len(owner.definitions) > 1:
            return None
        if definition.members is None:
            return self._chain(owner.path, definition.returns) if step == CALLED else None
        if step == CALLED:
            return None if owner.instance else owner._replace(instance=True)
        name = f"{owner.name}.{step}"
        if step in definition.members:
            return self._defined(owner.path, name, definition.members[step], owner.instance)
        result: Meaning = Missing(step)
        if owner.path.endswith(".go"):
            result = self._in_package(self._siblings(owner.path), name, owner.instance)
        for chain in definition.bases:
            if not isinstance(result, Missing):
                break
            base = self._chain(owner.path, chain)
            if not isinstance(base, Defined) or self._hops > MAX_HOPS:
                return None
            with self._hop(MAX_HOPS // 10):
                result = self._member(base._replace(instance=owner.instance), step)
        return result
