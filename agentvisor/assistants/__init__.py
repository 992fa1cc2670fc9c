"""Assistants: an agent under an id of its own, with settings that its runs inherit."""
