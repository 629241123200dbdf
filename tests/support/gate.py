"""A gate on a small repository, for tests that read as one change and its verdict."""

from hedgerow.contract.contract import SCHEMA, Contract
from hedgerow.contract.policy import Policy
from hedgerow.gate.gate import Gate
from hedgerow.git.objects import Objects
from tests.support.repos import Repo

FILES = {
    "README.md": "# Shop\n",
    "CHANGELOG.md": "# Changes\n- first\n",
    "mine/a.txt": "".join(f"line {n}\n" for n in range(20)),
    "mine/b.txt": "b\n",
    "other/c.txt": "c\n",
}


def contract(base, paths=("mine/**",), **fields):
    return Contract(
        format=SCHEMA,
        repo="shop",
        base_commit=base,
        attempt_id="a-1",
        ownership_generation=1,
        policy_digest="none",
        paths=paths,
        **fields,
    )


class Shop(Repo):
    def __init__(self, path, *options, bare=True):
        super().__init__(path, *options, bare=bare)
        self.base = self.commit(FILES, branch="main")
        self.objects = Objects(self.git_dir)
        self.gate = Gate(self.objects)

    def given(self, files):
        """Adds to the base."""
        self.base = self.commit(files, self.base, branch="main")

    def judge(self, head, onto=None, policy=None, **fields):
        """`head` and `onto` are commits, or changes to the base. `fields` are the contract's."""
        head, onto = (
            self.commit(c, self.base) if isinstance(c, dict) else c for c in (head, onto or self.base)
        )
        return self.gate.judge(contract(self.base, **fields), Policy.model_validate(policy or {}), head, onto)

    def tree(self, *parts):
        """The id of a tree written byte for byte from (mode, name, id), however wrong it is."""
        data = b"".join(b"%s %s\0%s" % (mode, name, bytes.fromhex(oid)) for mode, name, oid in parts)
        return self.git("hash-object", "-w", "--literally", "-t", "tree", "--stdin", input=data)

    def with_folder(self, tree):
        """A commit on the base that adds the folder `new`."""
        listed = self.git("ls-tree", self.base) + f"\n040000 tree {tree}\tnew\n"
        return self.git(
            "commit-tree", "-p", self.base, "-m", "Add", self.git("mktree", input=listed.encode())
        )


def outcome(ruling):
    """The verdict, then each violation's rule and path."""
    return ruling.verdict, *((violation.rule, violation.path) for violation in ruling.violations)


def judgements(ruling):
    return {use.name: use.judgement for use in ruling.resources}
