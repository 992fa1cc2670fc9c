from a_package_nobody_installed import graph

__all__ = ["graph"]
