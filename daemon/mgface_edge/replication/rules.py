"""The owner's rules, as a joined door last heard them."""

from mgface_edge.access.policy import AccessPolicy, OwnerPolicy
from mgface_edge.access.settings import RulesSettings
from mgface_edge.replication.membership import Membership


def owner_policy_of(membership: Membership, stale: bool = False) -> OwnerPolicy:
    policy = membership.policy
    return OwnerPolicy(policy.rules, policy.lockdown, stale or membership.removed) if policy else OwnerPolicy()


def rules_in_force(own: RulesSettings, membership: Membership | None) -> RulesSettings:
    """For the time zone, the mask policy and `observe_only`."""
    return AccessPolicy("", own, owner_policy_of(membership) if membership else None).rules
