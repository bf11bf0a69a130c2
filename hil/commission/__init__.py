"""Commissioning: what must be known about a rig before it is armed."""

from hil.commission.rig_state import claim_rig, require_checked

__all__ = ["claim_rig", "require_checked"]
