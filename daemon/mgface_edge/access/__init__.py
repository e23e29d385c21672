"""The access controller, and the policy that it asks."""
