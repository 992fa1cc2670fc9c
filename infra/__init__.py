"""What `sam build` runs to assemble the bundles. None of it is deployed."""
