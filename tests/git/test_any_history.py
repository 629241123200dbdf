"""Whatever happens, in whatever order, the promises hold. `--hypothesis-profile long` searches further."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from hedgerow.api.candidate import Approval
from hedgerow.contract.workspace import Expansion
from hedgerow.coordinator import review
from hedgerow.coordinator.expansion import expand
from tests.support import promises
from tests.support.world import CHECK, World

FOLDERS = ["a", "b", "c", "a/deep"]
folders = st.sampled_from(FOLDERS)
picks = st.integers(0, 10)
POLICIES = [{}, {"deny": ["c"]}, {"review": ["b"]}, {"readOnly": ["a/deep"]}]


def passes(run, files):
    return not any(path.endswith("bad") for path in files)


class Repository(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.world = World(self.folder, checks=[CHECK], queue={"slots": 2, "retries": 0})
        self.attempts = {}
        """Every attempt that ever held a contract, with its last one."""
        self.forbidden = set()
        """Files that must never land: each was pushed by an attempt that was already over."""
        self.count = 0

    def live(self, pick):
        claims = sorted(self.world.ledger.live(), key=lambda claim: claim.task)
        self.attempts |= {claim.attempt: claim.contract for claim in claims}
        return claims[pick % len(claims)] if claims else None

    def fresh(self, stem):
        self.count += 1
        return f"{self.count}-{stem}"

    def write(self, contract, folder, stem):
        path = f"{folder}/{self.fresh(stem)}"
        if self.world.ledger.holder_of(contract.attempt_id) is None:
            self.forbidden.add(path)
        self.world.push(contract.attempt_id, self.world.work.commit({path: "x\n"}, contract.base_commit))

    @initialize()
    def start(self):
        for folder in FOLDERS:
            self.claim(0, folder)

    @rule(name=st.integers(0, 2), folder=folders)
    def claim(self, name, folder):
        name = "reused" if name == 2 else self.fresh("task")
        self.world.task(name, paths=[folder], expandWithin=["**"], lease="3s", maxAttempts=5)

    @rule(pick=picks, stem=st.sampled_from(["good", "good", "bad"]), then_check=st.booleans())
    def submit(self, pick, stem, then_check):
        if claim := self.live(pick):
            self.write(claim.contract, claim.paths[-1], stem)
        if then_check:
            self.world.check(passes)

    @rule(pick=picks, folder=folders)
    def submit_anything_as_anyone(self, pick, folder):
        self.live(0)
        if self.attempts:
            self.write(list(self.attempts.values())[pick % len(self.attempts)], folder, "good")

    @rule(pick=picks, folder=folders, wait=st.booleans())
    def expand(self, pick, folder, wait):
        if claim := self.live(pick):
            contract = claim.contract
            current = {"contract_digest": contract.digest, "generation": claim.generation}
            request = Expansion(snapshot=contract.base_commit, paths=[folder], wait=wait, **current)
            expand(self.world.coordinator, self.world.core.gate, claim.attempt, request, self.world.now)
            self.world.step()

    @rule()
    def leases_run_out(self):
        self.live(0)
        self.world.wait(4)

    @rule(pick=picks, how=st.sampled_from(["cancel", "delete", "take over"]))
    def stop(self, pick, how):
        if (claim := self.live(pick)) and claim.task in self.world.tasks:
            if how == "delete":
                self.world.delete(claim.task)
            else:
                self.world.edit(
                    claim.task, **({"cancel": True} if how == "cancel" else {"takeOver": claim.attempt})
                )

    @precondition(lambda self: any(c.phase == "NeedsReview" for c in self.world.ledger.candidates.values()))
    @rule(decision=st.sampled_from(["Approve", "Reject"]))
    def decide(self, decision):
        for candidate in list(self.world.ledger.candidates.values()):
            approval = Approval(
                by="reviewer", decision=decision, findings=candidate.findings or "sha256:" + "0" * 64
            )
            review.decide(self.world.coordinator, candidate.name, (approval,), self.world.now)
        self.world.step()

    @rule(policy=st.sampled_from(POLICIES))
    def change_policy(self, policy):
        self.live(0)
        self.world.configure(policy=policy)

    @rule()
    def checks_end(self):
        self.world.check(passes)

    @rule(reply_is_lost=st.booleans())
    def deliver(self, reply_is_lost):
        self.world.travel() if reply_is_lost else self.world.deliver()

    @rule(folder=folders)
    def a_person_pushes(self, folder):
        self.world.person_pushes({f"{folder}/{self.fresh('theirs')}": "x\n"})

    @rule()
    def restart(self):
        self.world.restart()

    def teardown(self):
        world = self.world
        try:
            assert promises.broken(world.core.directory, world.upstream.path) == []
            world.deliver()
            world.drain(passes)
            assert promises.broken(world.core.directory, world.upstream.path) == []
            files = world.upstream.files("main")
            assert passes(None, files)
            assert self.forbidden.isdisjoint(files)
            assert (world.ledger.queued, world.ledger.halt) == ({}, None)
        finally:
            world.close()
            shutil.rmtree(self.folder)


TestRepository = Repository.TestCase
TestRepository.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=30)
