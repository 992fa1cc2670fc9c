"""Who a caller is, and what a project's `auth` confines them to."""
