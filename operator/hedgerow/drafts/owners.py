"""Who owns a path, by CODEOWNERS."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from codeowners import path_to_regex

from hedgerow.contract.globs import nfc
from hedgerow.drafts.checkout import MAX_READ_BYTES, Checkout, Undraftable
from hedgerow.drafts.paths import folders_of

PLACES = tuple(f"{folder}CODEOWNERS" for folder in (".github/", "", "docs/", ".gitlab/", ".bitbucket/"))
# Each wildcard multiplies the time that a failing match can take.
MAX_WILDCARDS = 6

_COMMENT = re.compile(r"(?:^|\s)#.*")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?:\s+(.*))?")
_RULE = re.compile(r"((?:\\.|\S)+)\s*(.*)")
_CLASS = re.compile(r"(?<!\\)\[[^\]]*\]")
_PLAIN = re.compile(r"[^*?[\\]+")


class _Rule(NamedTuple):
    line: int
    section: str | None
    pattern: str
    matches: re.Pattern[str]
    owners: frozenset[str]


class Owners:
    """`file` is the CODEOWNERS in use, if there is one. `notes` name the lines that could not be used."""

    def __init__(self, checkout: Checkout) -> None:
        spelt = {
            path.lower(): path for path in reversed(checkout.files) if path[-10:].lower() == "codeowners"
        }
        self.file = next((spelt[place.lower()] for place in PLACES if place.lower() in spelt), "")
        self.notes = []
        if not self.file:
            self.notes += [
                f"{spelt[place]} is not read: its patterns are regular expressions"
                for place in (".gitea/codeowners", ".forgejo/codeowners")
                if place in spelt
            ]
        elif not checkout.is_readable(self.file):
            raise Undraftable(f"{self.file} is larger than the limit of {MAX_READ_BYTES >> 20} MiB")
        if "\0" in (text := checkout.text(self.file)):
            raise Undraftable(f"{self.file} is not UTF-8 text; save it as that")
        places = [f":(top){place}" for place in PLACES]
        if checkout.ask("--no-optional-locks", "status", "--porcelain", "--untracked-files", "--", *places):
            self.notes.append("CODEOWNERS has changes that are not committed, and so are not read")
        # There may be thousands of rules, and most name their folder.
        self._within = defaultdict(list)
        for rule in self._rules(text):
            self._within[_root(rule.pattern)].append(rule)
        self.of = cache(self._find)

    def _find(self, path: str) -> frozenset[str]:
        """The last rule that matches decides, in each section."""
        path = nfc(path)
        rules = [rule for root in (path, *folders_of(path)) for rule in self._within.get(root, ())]
        sections = {rule.section: rule.owners for rule in sorted(rules) if rule.matches.search(path)}
        return frozenset[str]().union(*sections.values())

    def _rules(self, text: str) -> Iterator[_Rule]:
        """The library's own reader knows no comments after a rule and no default owners."""
        name, defaults = None, ""
        for number, written in enumerate(nfc(text).splitlines(), 1):
            line = _COMMENT.sub("", written).strip()
            if section := _SECTION.fullmatch(line):
                name, defaults = section[1].lower(), section[2] or ""
            elif rule := _RULE.fullmatch(line):
                pattern = re.sub(r"^(\./)+", "/", rule[1])
                words = re.sub("[,;]", " ", rule[2] or defaults).lower().split()
                owners = frozenset(word for word in words if "@" in word[:-1])
                flaw = flaw_of(pattern)
                if words and not owners:
                    flaw = "an owner is @user, @org/team or an email address"
                if flaw:
                    self.notes.append(f"{self.file}: line {number} is skipped: {flaw}")
                else:
                    yield _Rule(number, name, pattern, expression_of(pattern), owners)


def _root(pattern: str) -> str:
    """The file or folder that holds all of a pattern's matches."""
    anchored = "/" in pattern[:-1]
    return "/".join(takewhile(_PLAIN.fullmatch, pattern.strip("/").split("/"))) if anchored else ""


def expression_of(pattern: str) -> re.Pattern[str]:
    """The library takes the `-` of a range, and the `!` or `^` that negates one, for plain characters."""

    def mended(found: re.Match[str]) -> str:
        return re.sub(r"^\[(?:!|\\\^)", "(?!/)[^", found[0].replace("\\-", "-"))

    return re.compile(_CLASS.sub(mended, path_to_regex(pattern).pattern))


def flaw_of(pattern: str) -> str | None:
    """Why a pattern in the style of `.gitignore` cannot be used."""
    if pattern.startswith("!"):
        return "`!` is not supported"
    if re.search(r"\\[^ #*?\[\]]", pattern):
        return "separate folders with `/`, not a backslash"
    if "***" in pattern or len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS:
        return f"a pattern may have {MAX_WILDCARDS} wildcards, each `*` or `**`"
    try:
        expression_of(pattern)
    except (ValueError, re.error):
        return "its brackets are not a valid character class"
    return None
