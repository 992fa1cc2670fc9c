collect_ignore = ["deployed"]  # `make test-deploy` names it, once it has installed the tools
