"""The old home of admin/accounts.py, until app/pages.py imports that."""

from mgface_edge.admin.accounts import account_names as admin_names

__all__ = ["admin_names"]
