"""The same projects and SDK calls, here and on LangGraph's own server: the peer.

A scenario makes calls and asserts nothing. Whatever differs in the replies must be listed in
`listed.py`, under a row of docs/reference/differences.md, and all that is listed must differ.
"""
