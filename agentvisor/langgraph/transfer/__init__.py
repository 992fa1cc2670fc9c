"""Moving threads between LangGraph's own savers and the log.

Values travel as the bytes that they were saved as. Decoding one would need the agent's classes,
and without them would silently turn it into a dict.
"""
