"""Which rules hold at one door of a site."""

from mgface_edge.access.settings import Allow, RulesSettings
from mgface_edge.replication.membership import Membership

_NOBODY = Allow.model_construct(groups=())


def rules_at(door: str, rules: RulesSettings) -> RulesSettings:
    """Where there are rules but none is for this door, it admits nobody."""
    here = tuple(allow for allow in rules.allow if allow.doors is None or door in allow.doors)
    return rules if here == rules.allow else rules.model_copy(update={"allow": here or (_NOBODY,)})


def rules_in_force(own: RulesSettings, membership: Membership | None) -> RulesSettings:
    """A door's own, with its owner's time zone, mask policy and `observe_only` wherever it sets none."""
    if not (membership and membership.head and (owners := membership.head.policy.rules)):
        return own
    return own.model_copy(
        update={
            "time_zone": own.time_zone or owners.time_zone,
            "mask": owners.mask if own.mask == "allowed" else own.mask,
            "observe_only": own.observe_only or owners.observe_only,
        }
    )
