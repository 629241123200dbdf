"""Finds generated files, and what they are made from."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from hedgerow.contract.policy import Policy
from hedgerow.drafts.checkout import Checkout, is_borrowed
from hedgerow.drafts.owners import expression_of, flaw_of
from hedgerow.drafts.paths import nearest, stem_of
from hedgerow.drafts.tests import is_code
from hedgerow.gate.writes import resources_of

# Rails writes one of these beside its migrations, with each of them.
SCHEMA_DUMPS = ("schema.rb", "structure.sql")

_HEADER_CHARACTERS = 2000
_COMMENT = re.compile(r"\s*(?://|#|/\*|\*|<!--|--|\"\"\")")
_MARK = re.compile(
    r"@generated\b | generated\b.*\b(?:do\ not|don't)\ (?:edit|modify) | do\ not\ edit\b.*generated"
    r"| (?:file|code)\ (?:is|was|has\ been)\ auto(?:matically)?[-\ ]?generated",
    re.IGNORECASE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"(\S+).*\s(-?)(?:linguist|gitlab)-generated(?:=(\w+))?(?:\s.*)?")
_INTERFACE = re.compile(
    r"(?:[^.]*+\.)*?(?:(?<=\.)(?:proto|graphqls?|thrift|avsc|smithy)"
    r"|(?:openapi|swagger|asyncapi).*\.(?:json|ya?ml))",
    re.IGNORECASE | re.DOTALL,
)
_CLIENT = re.compile(r"openapi|swagger|orval", re.IGNORECASE)


def is_interface(path: str) -> bool:
    """Whether a file describes an API for other programs."""
    return bool(_INTERFACE.fullmatch(posixpath.basename(path))) and not is_borrowed(path) and path[0] != "."


def interfaces_in(checkout: Checkout) -> list[str]:
    return list(filter(is_interface, checkout.named(_INTERFACE.fullmatch)))


def find_generated(checkout: Checkout) -> dict[str, str | None]:
    """Each generated file but the lockfiles and migrations, with its source if that can be told."""
    code = [path for path in checkout.files if is_code(path)]
    checkout.prefetch(checkout.files[path] for path in code)
    headers: dict[str, str] = {}
    directives: dict[str, str] = {}
    for path in code:
        if b"enerate" not in (content := checkout.content(path)) and b"ENERATED" not in content:
            continue
        text = checkout.text(path)
        if "enerated" in (start := text[:_HEADER_CHARACTERS]) or "ENERATED" in start:
            header = " ".join(_header(start))
            if _MARK.search(header):
                headers[path] = header
        if path.endswith(".go") and "//go:generate" in text:
            words = " ".join(re.findall(r"(?m)^//go:generate (.*)", text)).replace("=", " ").split()
            folder = posixpath.dirname(path)
            directives |= {posixpath.normpath(posixpath.join(folder, word)): path for word in words}
    for path, marked in _attributes(checkout):
        if marked:
            headers.setdefault(path, "")
        else:
            headers.pop(path, None)

    if not headers:
        return {}

    by_name = defaultdict(list)
    for path in checkout.files.keys() - headers.keys():
        by_name[posixpath.basename(path)].append(path)
    interfaces = [path for path in interfaces_in(checkout) if path not in headers]

    def source_of(output: str, header: str) -> str | None:
        for word in re.findall(r"(?i)\b(?:source:|from)\s+[`'\"]?([\w./-]+\.\w+)", header):
            ending = "/" + word.lstrip("./")
            named = [path for path in by_name[posixpath.basename(word)] if f"/{path}".endswith(ending)]
            if found := nearest(output, named):
                return found
        if directives.get(output, output) not in headers:
            return directives[output]
        stem = re.sub(r"(_pb2?|_grpc|_connect)+$", "", stem_of(output))
        namesakes = [path for path in interfaces if stem_of(path) == stem]
        described = [path for path in interfaces if _CLIENT.search(path) and _CLIENT.search(header)]
        return nearest(output, described or namesakes)

    built_in = Policy()
    return {
        path: source_of(path, header)
        for path, header in sorted(headers.items())
        if not resources_of(path, built_in)
        and not is_borrowed(path)
        and posixpath.basename(path) not in SCHEMA_DUMPS
    }


def _header(text: str) -> Iterator[str]:
    """The comments before the first statement. A generator's own source has the mark further down."""
    for line in filter(str.strip, text.splitlines()):
        if not _COMMENT.match(line):
            return
        yield line


def _attributes(checkout: Checkout) -> Iterator[tuple[str, bool]]:
    """What each `.gitattributes` says of a file, the one that decides last."""
    for file in sorted(checkout.named(".gitattributes".__eq__), key=len):
        folder = file.removesuffix(".gitattributes")
        for line in checkout.text(file).splitlines():
            rule = _ATTRIBUTE.fullmatch(line.strip()[:_HEADER_CHARACTERS])
            if rule and not rule[1].startswith("#") and not flaw_of(rule[1]):
                pattern, marked = expression_of(rule[1]), not rule[2] and rule[3] != "false"
                below = checkout.below(folder.rstrip("/"))
                yield from ((path, marked) for path in below if pattern.search(path[len(folder) :]))
