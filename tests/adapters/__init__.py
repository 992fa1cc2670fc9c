"""The contract that every kind of agent keeps, and the saves that all but graphs stand on."""
