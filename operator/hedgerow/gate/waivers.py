"""Which violations a policy that only observes lets through."""

from hedgerow.contract.policy import Policy
from hedgerow.contract.resources import kind_of
from hedgerow.gate.catalogue import catalogue_of
from hedgerow.gate.verdict import Rule, Violation

RESOURCE_RULES = frozenset({Rule.UNCLAIMED, Rule.GENERATED, Rule.MOVED, Rule.BREAKING, Rule.UNKNOWN})
# The other rules keep the repository itself sound, or ask for a review that the policy wants.
_WAIVABLE = RESOURCE_RULES | {Rule.OUTSIDE, Rule.DENIED, Rule.READ_ONLY, Rule.APPEND_ONLY}
_KINDS = {
    "lockfile": "Lockfiles",
    "migration-slot": "Migrations",
    "schema": "Schemas",
    "api": "Schemas",
    "generated": "Generated",
    "ci": "CI",
}


def waived(violation: Violation, policy: Policy) -> bool:
    if policy.mode == "Enforce" or violation.rule not in _WAIVABLE:
        return False
    kinds = {_KINDS.get(kind_of(name)) for name in catalogue_of(policy).resources_of(violation.path)}
    if violation.rule == Rule.GENERATED:
        kinds.add("Generated")
    return kinds.isdisjoint(policy.enforce)
